"""Set a home up: the microphone, alerts and the service, and then a test of each alarm."""

import argparse
import shlex
from contextlib import closing
from typing import TYPE_CHECKING

from edge_aec.cli.signals import interrupts_deferred
from edge_aec.cli.test import add_alarms
from edge_aec.errors import ConfigError

if TYPE_CHECKING:
    from edge_aec.cli.dialogue import Dialogue
    from edge_aec.cli.proving import Prover
    from edge_aec.service.install.draft import ConfigDraft
    from edge_aec.service.install.layout import InstallLayout

_DOORBELL = "My doorbell"
_SHARING = ["pipewire", "pulseaudio", "dsnoop"]


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--device", metavar="NAME", help="the microphone, as `devices` shows it")
    add("--room", metavar="NAME", help="where it is, as alerts will say")
    add("--share", choices=_SHARING, help="let a voice assistant use the microphone too")
    add("--notify", action="append", metavar="URL", help="an Apprise address; may be repeated")
    add("--notify-file", metavar="FILE", help="a file of such addresses, which are copied")
    add("--mqtt", metavar="URL", help="a broker, as mqtt://user@host")
    add("--mqtt-password-file", metavar="FILE", help="default: $EDGE_AEC_MQTT_PASSWORD")
    add("--heartbeat", metavar="URL", help="fetch this every minute while all is well")
    add("--service", choices=["user", "system", "none"], help="default: system for root")
    add_alarms(parser)
    add("--doorbell", nargs="?", const=_DOORBELL, metavar="NAME", help="teach it your doorbell")
    add("--yes", action="store_true", help="ask nothing, and make the changes")


def run(options: argparse.Namespace) -> int:
    from edge_aec.cli.dialogue import Dialogue
    from edge_aec.cli.interview import Interview
    from edge_aec.cli.microphone_choice import MicrophoneChoice
    from edge_aec.cli.proving import check_name
    from edge_aec.service.install.draft import ConfigDraft
    from edge_aec.service.install.manager import choose_layout

    dialogue = Dialogue(may_ask=not options.yes)
    if not (dialogue.is_interactive or options.yes):
        raise ConfigError("setup asks questions; run it in a terminal, or give --yes")
    for name in [*(options.alarm or ()), *filter(None, [options.doorbell])]:
        check_name(name)
    layout = choose_layout(options.service)
    draft = ConfigDraft(layout)
    dialogue.say("Nothing is changed until you agree, and Ctrl-C stops at any time.")
    dialogue.say("\n1. The microphone")
    MicrophoneChoice(draft, dialogue, options).ask()
    dialogue.say("\n2. Alerts")
    Interview(draft, dialogue, options).outputs()
    dialogue.say("\n3. The service")
    if draft.changed_paths:
        dialogue.say("\n".join(f"  {path}" for path in draft.changed_paths))
        if not dialogue.confirm("Write these files?"):
            dialogue.say("Nothing was changed.")
            return 1
    is_running, problem = _install(layout, draft, dialogue, options.service)
    passed = _prove(layout, is_running, dialogue, options)
    if is_running and not passed:
        dialogue.say("\nThe service runs, but a test failed. Mend that, and run `edge-aec test`.")
    elif is_running:
        dialogue.say("\nedge-aec is listening. Run `edge-aec test` each month, and after a move.")
    else:
        command = shlex.join(["edge-aec", "listen", "--config", str(layout.config)])
        dialogue.say(f"\nThe service was not started. To listen with these settings: {command}")
    if problem:
        dialogue.say(f"FAILED  {problem}")
    return 0 if passed and not problem else 1


def _install(
    layout: "InstallLayout", draft: "ConfigDraft", dialogue: "Dialogue", wanted: str | None
) -> tuple[bool, str | None]:
    """Save the draft and start the service. Return whether it runs, and what is left to do."""
    from edge_aec.service.install.manager import ServiceManager

    manager = ServiceManager(layout)
    files = None
    if wanted != "none" and not manager.is_available:
        with interrupts_deferred():
            draft.save()
        return False, "systemd does not answer, so nothing will start edge-aec at boot"
    if wanted != "none":
        files = manager.changes(draft)
        if not (files or draft.changed_paths) and manager.is_running:
            dialogue.say("It is running, and nothing needs to change.")
            return True, manager.start_at_boot()
        dialogue.say("".join(f"  {path}\n" for path in files) + "It will start at every boot.")
        kind = "system service" if layout.is_system else "service, as your user"
        if not dialogue.confirm(f"Install and start the {kind}?"):
            files = None
    with interrupts_deferred():
        draft.save()
        if files is None:
            return False, None
        manager.start(files)
        return True, manager.start_at_boot()


def _prove(
    layout: "InstallLayout", is_running: bool, dialogue: "Dialogue", options: argparse.Namespace
) -> bool:
    """Test through the service itself, so that what is proved is what will run."""
    from edge_aec.cli.configuration import with_system_state
    from edge_aec.cli.proving import Prover, connect, folder_of, own_daemon
    from edge_aec.config import read_config
    from edge_aec.service import state

    config = with_system_state(read_config([layout.config]), [layout.config])
    folder = folder_of(config, None)
    if is_running or state.is_running(folder):
        with closing(connect(folder)) as client:
            return _test(Prover(client, dialogue, options.seconds), dialogue, options)
    if layout.is_system or not (dialogue.is_interactive or options.alarm or options.doorbell):
        return True  # root must not make the system service's files
    with own_daemon(config, None) as client:
        return _test(Prover(client, dialogue, options.seconds), dialogue, options)


def _test(prover: "Prover", dialogue: "Dialogue", options: argparse.Namespace) -> bool:
    from edge_aec.cli.proving import FIRST_ALARM, check_name
    from edge_aec.ontology import slug

    dialogue.say("\n4. A test from the daemon itself")
    can_hear = prover.await_sources()
    results = [can_hear, prover.outputs()]
    if not can_hear:
        return False
    if options.alarm:
        results += map(prover.alarm, options.alarm)
    elif dialogue.is_interactive:
        dialogue.say("\n5. Your alarms. Warn the household: alerts will go out, marked as a test.")
        is_first = not prover.known_alarms()
        while dialogue.confirm("Test an alarm now?" if is_first else "Test another?", is_first):
            name = dialogue.ask("What do you call it?", FIRST_ALARM if is_first else "CO alarm")
            results.append(prover.alarm(check_name(name)))
            is_first = False
    doorbell = options.doorbell
    is_new = slug(_DOORBELL) not in prover.client.status().taught
    if not doorbell and dialogue.is_interactive and is_new:
        dialogue.say("\n6. It knows common doorbells, and can learn yours from three rings.")
        doorbell = _DOORBELL if dialogue.confirm("Teach it your doorbell?") else None
    if doorbell:
        results.append(prover.teach(doorbell, "doorbell"))
    return all(results)
