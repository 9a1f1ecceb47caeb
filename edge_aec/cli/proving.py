"""The steps of `test`, which `setup` ends with too."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec.structs import asdict

from edge_aec.audio.source import Source
from edge_aec.cli.dialogue import Dialogue
from edge_aec.config import Config
from edge_aec.errors import ConfigError, printable
from edge_aec.fewshot.enrolment import FEWEST_EXAMPLES, LONGEST_NAME
from edge_aec.service import identity, state
from edge_aec.service.assembly import build_daemon
from edge_aec.service.control import messages
from edge_aec.service.control.client import ControlClient, DeclinedError
from edge_aec.service.control.messages import ControlRequest, Done
from edge_aec.service.faults import Faults
from edge_aec.service.proofs import Proof
from edge_aec.service.sinks.base import StdoutSink
from edge_aec.service.taught import load_model

FIRST_ALARM = "Smoke alarm"
_START_SECONDS = 60
_TAKE_SECONDS = {"doorbell": 8, "smoke_alarm": 15, "co_alarm": 15}


class AttendedConfig(Config, frozen=True):
    """The configuration of a daemon that a command runs for its own use."""

    @property
    def is_service(self) -> bool:
        return True


def folder_of(config: Config, only: Source | None) -> Path:
    return state.daemon_folder(config, identity.name_of(config, only))


def connect(folder: Path) -> ControlClient:
    """Connect to a daemon that may still be starting."""
    deadline = time.monotonic() + _START_SECONDS
    while True:
        try:
            return ControlClient(folder)
        except ConfigError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.1)


@contextmanager
def own_daemon(config: Config, only: Source | None) -> Iterator[ControlClient]:
    """Run the daemon for as long as a test takes, when none is running."""
    faults = Faults()
    config, model = load_model(AttendedConfig(**asdict(config)), faults)
    stop = threading.Event()
    with build_daemon(config, model, StdoutSink(lambda _: None), only, faults) as daemon:
        thread = threading.Thread(target=daemon.run, args=[stop], daemon=True)
        thread.start()
        try:
            with closing(connect(folder_of(config, only))) as client:
                yield client
        finally:
            stop.set()
            thread.join()


def check_name(name: str) -> str:
    if not (0 < len(name) <= LONGEST_NAME - len("My ") and name.isprintable()):
        raise ConfigError(f"an alarm's name needs 1 to {LONGEST_NAME - 3} printable characters")
    return name


class Prover:
    def __init__(self, client: ControlClient, dialogue: Dialogue, seconds: float) -> None:
        self.client = client
        self._dialogue = dialogue
        self._seconds = seconds

    def await_sources(self) -> bool:
        """Wait for the sources to open, name those that are deaf, and tell whether all hear."""
        sources = self.client.status().sources
        while any(source.is_starting for source in sources):
            time.sleep(0.1)
            sources = self.client.status().sources
        for source in sources:
            if source.problem:
                self._dialogue.say(f"FAILED  {printable(source.title)}: {source.problem}")
        return not any(source.problem for source in sources)

    def known_alarms(self) -> list[str]:
        return [x.name for x in self.client.status().proofs if x.subject == "alarm"]

    def outputs(self) -> bool:
        proofs = self._ask(messages.SendTests()).proofs
        for proof in proofs:
            self._report(proof)
        if not proofs:
            self._dialogue.say("Nobody would be told of an alarm; `edge-aec setup` adds a phone.")
        return all(proof.passed for proof in proofs)

    def alarm(self, name: str) -> bool:
        """Listen for one alarm. If it is missed, offer to teach it and to try again."""
        dialogue = self._dialogue
        while True:
            self._ask(messages.AwaitQuiet())
            dialogue.say(f"Sound {name} now: hold its test button for 15 s, or until it is heard.")
            (proof,) = self._ask(messages.HearAlarm(name, self._seconds)).proofs
            self._report(proof)
            if proof.passed or not dialogue.is_interactive:
                return proof.passed
            if dialogue.confirm("Teach it this alarm, from three more soundings?"):
                is_co = dialogue.confirm("Is it a carbon monoxide alarm?", default=False)
                self.teach(f"My {name}", "co_alarm" if is_co else "smoke_alarm")
            if not dialogue.confirm("Test it again?"):
                return False

    def teach(self, name: str, parent: str) -> bool:
        dialogue = self._dialogue
        seconds = min(_TAKE_SECONDS[parent], self._seconds)
        count = 0
        while True:
            try:
                while count < FEWEST_EXAMPLES:
                    take = f"Take {count + 1} of {FEWEST_EXAMPLES}"
                    dialogue.ask(f"{take}: press Enter, then make the sound within {seconds:g} s.")
                    self._ask(messages.RecordTake(seconds))
                    count += 1
                count = 0
                self._ask(messages.TeachTakes(name, parent))
            except DeclinedError as error:
                dialogue.say(str(error))
                if not (dialogue.is_interactive and dialogue.confirm("Try again?")):
                    self._ask(messages.DropTakes())
                    return False
            else:
                dialogue.say(f"{name} is taught. Its takes are stored with it, on this device.")
                return True

    def _ask(self, request: ControlRequest) -> Done:
        meter = self._dialogue.meter
        return self.client.ask(request, Done, lambda x: meter(x.decibels, x.seconds_left))

    def _report(self, proof: Proof) -> None:
        verdict = "ok" if proof.passed else "FAILED"
        self._dialogue.say(f"{verdict:7} {printable(proof.name)}: {proof.detail}")
