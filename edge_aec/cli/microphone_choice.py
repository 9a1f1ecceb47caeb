"""The questions of `setup` about the microphone, and about sharing it with a voice assistant."""

import argparse
import math
from collections.abc import Callable, Sequence
from contextlib import closing

from edge_aec.audio import devices, sound_server
from edge_aec.audio.isolated import IsolatedMicrophone
from edge_aec.audio.microphone import Microphone
from edge_aec.audio.source import Source
from edge_aec.cli.dialogue import Dialogue
from edge_aec.errors import ConfigError, DeviceError, EdgeAecError, printable
from edge_aec.ontology import slug
from edge_aec.service import state
from edge_aec.service.install import dsnoop
from edge_aec.service.install.draft import ConfigDraft
from edge_aec.service.install.manager import NEEDS_USER_SERVICE

_LEVEL_SECONDS = 4
_QUIET_DB = -80
_LONGEST_ROOM = 64


class MicrophoneChoice:
    def __init__(self, draft: ConfigDraft, dialogue: Dialogue, options: argparse.Namespace) -> None:
        self._draft = draft
        self._dialogue = dialogue
        self._options = options
        sources = draft.config.sources
        self._rooms = {str(own.device): room for room, own in sources.items() if own.input is None}

    def ask(self) -> None:
        options = self._options
        sources = self._draft.config.sources
        if sources and not (options.device or options.share) and options.room in (None, *sources):
            self._dialogue.say(f"It keeps listening in {printable(', '.join(sources))}.")
            return
        share = options.share or self._ask_sharing()
        device: str | int
        if share == "dsnoop":
            device = self._shared_card()
        elif share:
            device = self._server_microphone()
        else:
            device = self._card()
        room = self._room(device)
        if share == "dsnoop" and device != dsnoop.DEVICE:
            self._check_room(dsnoop.DEVICE, room)
            self._draft.set_shared_card(dsnoop.alsa_text(device))
            self._dialogue.say(f"Let the assistant record with: {dsnoop.ASSISTANT_COMMAND}")
            device = dsnoop.DEVICE
        self._draft.set_microphone(room, device)

    def _ask_sharing(self) -> str | None:
        dialogue = self._dialogue
        if str(self._options.device).startswith(sound_server.PREFIX):
            return "pipewire"
        if self._options.device or not dialogue.is_interactive:
            return None
        if self._draft.is_system:
            question = "Will a voice assistant use the microphone too, through ALSA?"
            return "dsnoop" if dialogue.confirm(question, default=False) else None
        question = "Listen through PipeWire or PulseAudio, so that others can use the microphone?"
        return "pipewire" if sound_server.is_running() and dialogue.confirm(question) else None

    def _room(self, device: str | int) -> str:
        rooms = [*self._rooms.values()]
        usual = self._rooms.get(str(device)) or (rooms[0] if len(rooms) == 1 else "Home")
        room = self._options.room or self._dialogue.ask("Which room is it in?", usual)
        if not (len(room) <= _LONGEST_ROOM and room.isprintable()):
            raise ConfigError(f"a room's name needs 1 to {_LONGEST_ROOM} printable characters")
        room = next((x for x in self._draft.config.sources if slug(x) == slug(room)), room)
        self._check_room(device, room)
        return room

    def _check_room(self, device: str | int, room: str) -> None:
        if (other := self._rooms.get(str(device), room)) != room:
            raise ConfigError(f"that microphone is {other}'s; rename it in the configuration")

    def _card(self) -> str | int:
        if self._options.device in self._rooms:
            return self._options.device
        if not (inputs := devices.list_inputs()):
            fix = "plug in a microphone, or stop the program that uses it, and run this again"
            raise DeviceError(f"no free input found; {fix}")

        def try_answer(answer: str) -> str | int:
            chosen = devices.resolve(answer, inputs)
            name = devices.lasting_name(answer if answer[:4] == "usb-" else chosen.index, inputs)
            device = chosen.index if name is None else name
            self._show_level(IsolatedMicrophone(Microphone(device)))
            return device

        usual = next((x for x in inputs if x.address), None) or devices.resolve(None, inputs)
        return self._choose([(x.index, x.name) for x in inputs], usual.index, try_answer)

    def _shared_card(self) -> str | int:
        """Take the card that the service holds, which PortAudio would not list, or else ask."""
        if not self._draft.is_system:
            raise ConfigError("only root can set dsnoop up; see docs/sharing.md, or use sudo")
        room = self._options.room
        held = [x for x, its_room in self._rooms.items() if room in (None, its_room)]
        return held[0] if len(held) == 1 and not self._options.device else self._card()

    def _server_microphone(self) -> str | int:
        if self._draft.is_system:
            raise ConfigError(NEEDS_USER_SERVICE)
        if not (microphones := sound_server.list_microphones()):
            fix = "plug one in, or stop what holds it, such as the edge-aec service"
            raise DeviceError(f"the sound server has no microphone; {fix}")
        config = self._draft.config
        # The server cannot open a card until the service lets go of it. The last test covers that.
        is_held = state.is_running(state.daemon_folder(config, state.daemon_name(config, "")))

        def try_answer(answer: str) -> str:
            numbered = {str(number): x for number, x in enumerate(microphones)}
            chosen = numbered.get(answer) or sound_server.resolve(answer, microphones)
            device = sound_server.PREFIX + chosen.name
            if not is_held:
                self._show_level(sound_server.ServerMicrophone(Microphone(device)))
            return device

        names = [sound_server.PREFIX + x.name for x in microphones]
        usual = next((number for number, x in enumerate(names) if x in self._rooms), 0)
        return self._choose([*enumerate(x.description for x in microphones)], usual, try_answer)

    def _choose(
        self, choices: Sequence[tuple[int, str]], usual: int, try_answer: Callable[[str], str | int]
    ) -> str | int:
        dialogue = self._dialogue
        given = self._options.device
        may_ask = dialogue.is_interactive and given is None
        if may_ask:
            dialogue.say("\n".join(f"{number:3}  {printable(name)}" for number, name in choices))
        while True:
            try:
                return try_answer(given or dialogue.ask("Which microphone?", str(usual)))
            except EdgeAecError as error:
                if not may_ask:
                    raise
                dialogue.say(str(error))

    def _show_level(self, source: Source) -> None:
        self._dialogue.say("Talk or clap, and the level should move.")
        left = float(_LEVEL_SECONDS)
        loudest = -math.inf
        with closing(source.blocks(0.16)) as blocks:
            for block in filter(lambda x: len(x.samples), blocks):
                level = 20 * math.log10(max(float(block.samples.std(axis=0).max()), 1e-6))
                loudest = max(loudest, level)
                left -= len(block.samples) / block.rate
                self._dialogue.meter(level, max(0, left))
                if left <= 0:
                    break
        if loudest < _QUIET_DB:
            raise DeviceError(f"{source.name} gives almost no sound; unmute it in `alsamixer` (F4)")
        self._dialogue.say(f"{source.name} works; its loudest level was {loudest:.0f} dBFS.")
