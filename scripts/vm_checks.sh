# Runs as root in the guest of scripts/vm, which names the stages. Each starts where the last ended.
# snd-aloop is the microphone: what the "room" plays into its device 1 is captured on its device 0.
set -euo pipefail
messages=/run/messages
driver=/sys/bus/platform/drivers/snd_aloop
as_root=/opt/edge-aec/bin/edge-aec
as_user=/home/pi/edge-aec-env/bin/edge-aec
broker="--mqtt mqtt://edge-aec@localhost --mqtt-password-file /src/password"

fail() {
  echo "FAILED  $*"
  journalctl --no-pager --output short-monotonic | grep -v session | tail -n 30
  exit 1
}

as_pi() { runuser --login pi --command "$*" </dev/null; }

# Waits up to $1 seconds for the command $2... to succeed.
within() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "${*:2}, within $1 s"
    sleep 1
  done
}

begin() {
  : >$messages
  began=$SECONDS
}

passed() { echo "ok      $* ($((SECONDS - began)) s)"; }

audio_is() { grep '/audio ' $messages | tail -n 1 | grep -q " $1$"; }

has_bark() { grep -q '/events .*"start", "label": "bark"' $messages; }

hears_a_bark() {
  within 120 audio_is online
  barks_on
}

barks_on() {
  sleep 6 # until the last bark has ended
  : >$messages
  touch /run/bark
  within 20 has_bark
}

room_sound() {
  local second=0
  while true; do
    if [[ -e /run/bark ]]; then
      rm /run/bark
      cat "/src/bark-$1.raw" || return 0
    fi
    dd if=/src/hiss.raw bs=$((88200 * $1)) count=1 skip=$((second++ % 30)) status=none || return 0
  done
}

# $1 is the number of channels, which the microphone then has too.
play_room() {
  { room_sound "$1" | aplay -q -D hw:Loopback,1 -t raw -f S16_LE -r 44100 -c "$1" -B 1000000 || true; } \
    2>/dev/null &
}

add_card() {
  if [[ -e $driver ]]; then echo snd_aloop.0 >$driver/bind; else modprobe snd-aloop pcm_substreams=1; fi
  udevadm settle
}

plug_in() {
  add_card
  play_room 1
}

pipewire_has_card() {
  runuser --user pi -- env XDG_RUNTIME_DIR=/run/user/1000 pactl list short sources 2>&1 |
    grep alsa_input >/dev/null
}

# PipeWire passes over a card while any of its devices is open, so the room must wait for it.
play_for_pipewire() {
  within 30 pipewire_has_card
  play_room 2
}

# As with USB, the card goes at once, and this returns when every program has let go of it.
unplug() { echo snd_aloop.0 >$driver/unbind; }

main_pid() { systemctl show --value --property MainPID edge-aec; }

# The assistant is the command $1, which writes 16 kHz mono to stdout.
start_assistant() {
  rm -f /tmp/assistant.raw
  { as_pi "echo \$\$ >/tmp/assistant.pid; exec $1 >>/tmp/assistant.raw" || true; } 2>/tmp/assistant.log &
  within 30 test -s /tmp/assistant.raw
}

stop_assistant() { kill "$(</tmp/assistant.pid)"; }

assistant_heard_it() { od -An -v -td2 -w2 /tmp/assistant.raw | grep -E '[0-9]{4}' >/dev/null; }

both_hear_a_bark() {
  within 120 audio_is online
  sleep 6
  truncate --size 0 /tmp/assistant.raw
  barks_on
  within 10 assistant_heard_it
}

by_hand() {
  within 120 grep -q 'Loopback is missing' $messages
  begin
  plug_in
  hears_a_bark
  passed "the shipped unit starts at boot, and hears a bark from hw: when the module loads late"

  begin
  unplug
  within 15 audio_is offline
  modprobe snd-dummy
  plug_in
  [[ $(readlink /proc/asound/Loopback) == card1 ]] || fail "the card kept its number"
  hears_a_bark
  passed "the card goes, and returns under another number"
  modprobe --remove snd-dummy

  begin
  kill -KILL "$(main_pid)"
  within 15 grep -q '/status offline' $messages
  hears_a_bark
  passed "the daemon is killed"

  begin
  kill -STOP "$(main_pid)"
  hears_a_bark
  journalctl --unit edge-aec | grep 'Watchdog timeout' >/dev/null || fail "no watchdog"
  passed "the daemon hangs"

  begin
  kill -STOP "$(pgrep --parent "$(main_pid)")"
  within 15 audio_is offline
  hears_a_bark
  passed "its capture process hangs"

  systemctl --quiet disable --now edge-aec
  rm -r /etc/edge-aec /etc/systemd/system/edge-aec.service
}

system_service() {
  begin
  $as_root setup --yes --room Hall $broker
  hears_a_bark
  $as_root doctor
  passed "setup makes a system service, whose password only root can read"

  begin
  mv /etc/edge-aec/mqtt-password{,.gone}
  systemctl restart edge-aec
  mv /etc/edge-aec/mqtt-password{.gone,}
  passed "it starts although a secret's file is gone"
}

dsnoop() {
  local assistant="arecord -D voice_mic -r 16000 -c 1 -f S16_LE -t raw"
  begin
  $as_root setup --yes --share dsnoop
  start_assistant "$assistant"
  both_hear_a_bark
  passed "dsnoop: an assistant of another user joins the service"

  begin
  systemctl restart edge-aec
  both_hear_a_bark
  passed "dsnoop: the service restarts while the assistant records"

  stop_assistant
  start_assistant "$assistant"
  begin
  barks_on
  within 10 assistant_heard_it
  passed "dsnoop: the assistant restarts while the service listens"

  begin
  unplug
  within 15 audio_is offline
  systemctl stop edge-aec
  plug_in
  start_assistant "$assistant"
  systemctl start edge-aec
  both_hear_a_bark
  passed "dsnoop: after a replug, the service joins the assistant"

  stop_assistant
  systemctl --quiet disable --now edge-aec
  rm -r /etc/edge-aec /etc/systemd/system/edge-aec.service* /etc/alsa/conf.d/60-edge-aec.conf
}

user_service() {
  begin
  as_pi $as_user setup --yes --room Hall $broker
  hears_a_bark
  passed "setup makes a user service, which outlasts the login"
}

pipewire() {
  local assistant="parec --rate 16000 --channels 1 --latency-msec 100"
  # Both ends of the loopback must have the same format.
  install -D /dev/stdin /etc/wireplumber/wireplumber.conf.d/loopback.conf <<'END'
monitor.alsa.rules = [
  { matches = [{ node.name = "~alsa_input.*" }], actions = { update-props = { audio.format = S16LE, audio.rate = 44100 } } }
]
END
  as_pi systemctl --user stop edge-aec
  unplug
  add_card
  begin
  as_pi systemctl --user --quiet enable --now pipewire.socket pipewire-pulse.socket wireplumber
  play_for_pipewire
  as_pi systemctl --user start edge-aec
  within 60 audio_is online
  begin
  as_pi $as_user setup --yes --share pipewire
  start_assistant "$assistant"
  both_hear_a_bark
  passed "PipeWire: setup moves the running service to it, and an assistant joins"

  as_pi pactl load-module module-null-sink sink_name=speaker >/dev/null
  sleep 6
  begin
  unplug
  within 15 audio_is offline
  as_pi pacat --device speaker --rate 44100 --channels 1 /src/bark-1.raw
  sleep 12
  if has_bark || audio_is online; then fail "the speaker was taken for the microphone"; fi
  add_card
  play_for_pipewire
  hears_a_bark
  passed "PipeWire: the card goes and returns, and the speaker is not heard in between"

  begin
  pkill --exact aplay
  as_pi systemctl --user restart pipewire pipewire-pulse wireplumber
  play_for_pipewire
  within 15 grep -q '/audio offline' $messages
  hears_a_bark
  passed "PipeWire: it restarts"
}

second_boot() {
  add_card
  play_for_pipewire
  hears_a_bark
  passed "at the next boot, the user service hears through PipeWire with nobody logged in"
  if journalctl | grep -F -e "$(</src/password)" -e 'Dog > Bark'; then fail "a leak to the journal"; fi
}

begin
mosquitto_sub -u edge-aec -P "$(</src/password)" -v -t 'edge-aec/+/status' -t 'edge-aec/+/+/audio' \
  -t 'edge-aec/+/+/events' -t 'edge-aec/+/+/problem/cause' >>$messages &
trap 'fail "$BASH_COMMAND"' ERR
set -o errtrace
for stage in ${STAGES//,/ }; do
  $stage
done
echo "Done: $STAGES"
