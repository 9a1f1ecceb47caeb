"""Answers the requests of one connection."""

import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import msgspec

from edge_aec.config import Config
from edge_aec.errors import AudioError, ConfigError, EdgeAecError
from edge_aec.fewshot import enrolment
from edge_aec.fewshot.examples import cut_example
from edge_aec.fewshot.format import Example
from edge_aec.ontology import slug
from edge_aec.service import state, taught
from edge_aec.service.control import messages
from edge_aec.service.control.messages import ControlReply, ControlRequest, Done
from edge_aec.service.control.server import ControlServer
from edge_aec.service.control.trial import SoundTrial
from edge_aec.service.doctor_outputs import probe_broker
from edge_aec.service.faults import Faults, crashed
from edge_aec.service.proofs import ProofStore
from edge_aec.service.sinks.alerts.deafness import problem_of
from edge_aec.service.sinks.alerts.heartbeat import Heartbeat
from edge_aec.service.sinks.alerts.sink import AlertSink
from edge_aec.service.sinks.base import Sink
from edge_aec.service.sinks.webhook import WebhookSink
from edge_aec.service.source_status import SourceControl, SourceState

LONGEST_SECONDS = 300
_LONGEST_LINE = 4096
_SHOW_SECONDS = 0.2
_QUIET_SECONDS = 20  # longer than any alarm's event outlasts its sound
_SETTLE_SECONDS = 1.5  # for a more exact name
_OTHERS_SECONDS = 10  # for the other sources to hear it too


@dataclass
class DaemonParts:
    config: Config
    node: str
    sources: Sequence[SourceControl]
    outputs: Sequence[Sink]  # those that lead out of the daemon
    proofs: ProofStore
    faults: Faults
    server: ControlServer


class ControlSession:
    def __init__(self, parts: DaemonParts, connection: socket.socket) -> None:
        self._parts = parts
        self._connection = connection
        self._takes: list[Example] = []

    def serve(self) -> None:
        with suppress(OSError), self._connection, self._connection.makefile("rb") as lines:
            while line := lines.readline(_LONGEST_LINE):
                try:
                    reply = self._answer(msgspec.json.decode(line, type=ControlRequest))
                except EdgeAecError as error:
                    reply = messages.Failure(str(error))
                except msgspec.DecodeError:
                    reply = messages.Failure("the daemon is of another release; restart it")
                self._send(reply)

    def _send(self, reply: ControlReply) -> None:
        self._connection.sendall(msgspec.json.encode(reply) + b"\n")

    def _answer(self, request: ControlRequest) -> ControlReply:
        match request:
            case messages.AskStatus():
                return self._status()
            case messages.AwaitQuiet():
                self._wait(_QUIET_SECONDS, lambda: not self._parts.server.open_alarms)
            case messages.HearAlarm(name, seconds):
                return self._hear(name, seconds)
            case messages.SendTests():
                return self._send_tests()
            case messages.RecordTake(seconds):
                self._record(seconds)
            case messages.TeachTakes(name, parent):
                self._teach(name, parent)
            case messages.DropTakes():
                self._takes = []
            case messages.ForgetProof(name):
                if not (proof := self._parts.proofs.find("alarm", name)):
                    raise ConfigError(f"no alarm called {name!r} was tested; see `edge-aec doctor`")
                self._parts.proofs.forget(proof)
        return Done()

    def _status(self) -> messages.DaemonStatus:
        parts = self._parts
        reports = [
            messages.SourceReport(
                x.name, x.title, problem_of(x), x.status.state is SourceState.STARTING, x.level()
            )
            for x in parts.sources
        ]
        sounds = enrolment.sounds_of(parts.sources[0].model)
        labels = [label for label, sound in sounds.items() if sound.examples]
        outputs = [sink.name for sink in parts.outputs]
        return messages.DaemonStatus(reports, outputs, labels, parts.proofs.proofs)

    def _wait(self, seconds: float, is_done: Callable[[], bool]) -> None:
        """Send the level until it is done. That also notices a user who has gone."""
        deadline = time.monotonic() + seconds
        while not is_done() and (left := deadline - time.monotonic()) > 0:
            self._send(messages.Progress(max(x.level(2) for x in self._parts.sources), left))
            time.sleep(_SHOW_SECONDS)

    @contextmanager
    def _trials(self, seconds: float) -> Iterator[list[SoundTrial]]:
        """Follow every source. Alerts still go out meanwhile, and say that this is a test."""
        parts = self._parts
        if not 0 < seconds <= LONGEST_SECONDS:
            raise ConfigError(f"a test listens for up to {LONGEST_SECONDS} s; give fewer seconds")
        if not parts.server.testing.acquire(timeout=2):
            raise ConfigError("another test is running; wait for it")
        trials = {x.name: SoundTrial(x, seconds + _OTHERS_SECONDS) for x in parts.sources}
        alerts = [sink for sink in parts.outputs if isinstance(sink, AlertSink)]
        parts.server.on_alarm = lambda event: trials[event.source].starts.append(event)
        for trial in trials.values():
            trial.source.add_score_callback(trial.note)
        for sink in alerts:
            sink.is_testing = True
        try:
            yield [*trials.values()]
        finally:
            for sink in alerts:
                sink.is_testing = False
            for trial in trials.values():
                trial.source.remove_score_callback(trial.note)
            parts.server.on_alarm = lambda _: None
            parts.server.testing.release()

    def _hear(self, name: str, seconds: float) -> Done:
        parts = self._parts
        began = time.monotonic()
        with self._trials(seconds) as trials:

            def is_heard() -> bool:
                if time.monotonic() - began > _QUIET_SECONDS:  # it was sounding, and still is
                    for trial in trials:
                        alarms = parts.server.open_alarms.copy().values()
                        own = [event for event in alarms if event.source == trial.source.name]
                        trial.starts = trial.starts or own
                return any(trial.starts for trial in trials)

            self._wait(seconds, is_heard)
            if is_heard():
                self._wait(_SETTLE_SECONDS, lambda: False)
                self._wait(_OTHERS_SECONDS, lambda: all(trial.starts for trial in trials))
        passed = any(trial.starts for trial in trials)
        details = [trial.describe() for trial in trials]
        if not passed:
            details += filter(None, map(problem_of, parts.sources))
            details += filter(None, [parts.faults.current().get("snooze")])
        return Done([parts.proofs.note("alarm", name, passed, ". ".join(details))])

    def _send_tests(self) -> Done:
        parts = self._parts
        for old in parts.proofs.proofs:
            if old.subject == "output" and old.name not in (sink.name for sink in parts.outputs):
                parts.proofs.forget(old)
        proofs = []
        for sink in parts.outputs:
            try:
                if isinstance(sink, AlertSink | WebhookSink | Heartbeat):
                    sink.send_test()
                else:
                    probe_broker(parts.config.mqtt, parts.node)
                fault = None
            except EdgeAecError as error:
                fault = str(error).removeprefix(f"{sink.name}: ")
            except Exception as error:
                fault = crashed(sink.name, error)
            detail = fault or "it took a test message"
            proofs.append(parts.proofs.note("output", sink.name, not fault, detail))
        return Done(proofs)

    def _record(self, seconds: float) -> None:
        """Record at every source, and keep the take of the one that it was loudest at."""
        with self._trials(seconds) as trials:
            self._wait(seconds, lambda: False)
        recordings = [trial.samples for trial in trials]
        if not (recordings := [samples for samples in recordings if len(samples)]):
            raise AudioError("no audio arrives; check the microphone")
        loudest = max(recordings, key=lambda samples: float(samples.std()))
        take = cut_example(f"Take {len(self._takes) + 1}", loudest)
        self._takes = [*self._takes, take][-enrolment.MOST_EXAMPLES :]

    def _teach(self, name: str, parent: str) -> None:
        takes = self._takes
        self._takes = []
        all_settings = [source.settings for source in self._parts.sources]
        teach = partial(enrolment.teach, name=name, examples=takes, parent=parent)
        is_new = slug(name) not in all_settings[0].model.tree.paths
        taught.change_model(state.taught_file(self._parts.config), all_settings, teach)
        for settings in all_settings:
            if is_new:
                settings.reset(slug(name))
            if slug(name) not in settings.current().labels:
                settings.set_threshold(slug(name), 0.5)
