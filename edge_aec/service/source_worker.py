"""One source under supervision: heard on its own thread, and opened again when it fails."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from edge_aec.audio.source import STALL_SECONDS, Block, Source
from edge_aec.errors import AudioError, EdgeAecError, printable
from edge_aec.events import Event
from edge_aec.service.audio_history import AudioHistory
from edge_aec.service.coverage import CoverageTracker
from edge_aec.service.signal_monitor import SignalMonitor
from edge_aec.service.sinks.base import FaultLog
from edge_aec.service.source_settings import SourceSettings
from edge_aec.streaming.detector import Detector
from edge_aec.streaming.listening import hear, is_over, stamp

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 10.0
_HEALTHY_SECONDS = 30  # of hearing, after which the pause starts short again
_FIRST_AUDIO_SECONDS = 15
_REOPEN_SILENT_SECONDS = 300
log = logging.getLogger(__name__)


class SourceStatus(NamedTuple):
    hearing: bool = False
    problem: str | None = None  # a silent source has one, although it is still heard


class SourceWorker:
    """Other threads read its attributes, and change nothing but its `tuning`.

    Its clock and its event ids run on across every fault.
    """

    def __init__(
        self,
        name: str,
        source: Source,
        tuning: SourceSettings,
        reopens: bool,
        silence_seconds: float,
    ) -> None:
        self.name, self.tuning, self.live = name, tuning, source.live
        self.title = name  # what people see
        self.status, self.watchdog = SourceStatus(), SignalMonitor()
        self.failed, self.faults, self.lost_seconds = False, 0, 0.0
        self.beat = time.monotonic()  # when its thread last showed life
        self.publish: Callable[[list[Event]], None] = lambda _: None  # [] when `status` changes
        self._applied = tuning.current()
        self.detector = Detector(self._applied.model, source=name, **self._applied.selection)
        self._source, self._reopens, self._silence_seconds = source, reopens, silence_seconds
        self._last_audio: float | None = None
        self._complaints = FaultLog()
        self.attendance = CoverageTracker(name)
        self.tape: AudioHistory | None = None

    @property
    def seconds(self) -> float:
        """Its clock."""
        return self.detector.seconds

    def keep_audio(self) -> None:
        self.tape = tape = AudioHistory(self.detector.model.spec.step)
        self.detector.watchers.append(lambda x: tape.record(x.samples, self.detector.decoder.now))

    def run(self, stop: threading.Event, duration: float | None, must_open: bool) -> None:
        """With `must_open`, a source that has never been heard is not tried again."""
        pause, began = FIRST_PAUSE, time.monotonic()
        while not stop.is_set():
            heard_before = self.detector.scorer.converter.frames
            try:
                self._listen(stop, duration)
                finished = stop.is_set() or is_over(self.detector, duration)
                if self._reopens and not (finished or must_open):  # cameras state false lengths too
                    raise AudioError("its audio has ended; check the camera")
            except EdgeAecError as error:
                self._lose(str(error))
            else:
                self._lose(None if finished else "its audio has ended", True)
                return
            hopeless = not self._reopens or (must_open and self._last_audio is None)
            if hopeless or (duration and time.monotonic() - began > duration):
                self.failed = True
                return
            frames = self.detector.scorer.converter.frames - heard_before
            if frames > _HEALTHY_SECONDS * self.detector.sample_rate:
                pause = FIRST_PAUSE
            stop.wait(pause)
            pause, self.beat = min(2 * pause, LONGEST_PAUSE), time.monotonic()

    def _listen(self, stop: threading.Event, duration: float | None) -> None:
        spec, deadline = self.detector.model.spec, time.monotonic() + _FIRST_AUDIO_SECONDS
        with closing(self._source.blocks(spec.step / spec.features.sample_rate)) as blocks:
            for block in blocks:
                self.beat = time.monotonic()
                self._retune()
                if len(block.samples):
                    self._take(block, duration)
                    deadline = time.monotonic() + STALL_SECONDS + 0.5  # after the source's own
                elif self.beat > deadline and (self.status.hearing or not self.status.problem):
                    self._lose("no audio arrives; check what feeds it")
                if stop.is_set() or is_over(self.detector, duration):
                    return

    def _take(self, block: Block, duration: float | None) -> None:
        if not self.status.hearing and self._last_audio is not None:
            gap = max(0, self.beat - self._last_audio - len(block.samples) / block.rate)
            self.detector.skip(round(gap * block.rate), block.rate)
        self._last_audio = self.beat
        self.lost_seconds += block.dropped / block.rate
        self._set(SourceStatus(True, self._judge(block)))
        if block.dropped or self.status.problem:
            self.attendance.interrupt()
        if not self.status.problem:
            self.attendance.note(len(block.samples) / block.rate, self._applied.audible)
        self._emit(hear(self.detector, block, duration, self.name))

    def _judge(self, block: Block) -> str | None:
        """What is wrong with audio that does arrive."""
        before = self.watchdog.silent
        self.watchdog.take(block)
        if not self.live:
            return None
        if self.watchdog.stuck:
            problem = "it repeats the same audio; plug it in again"
            if self._reopens:
                raise AudioError(problem)
            return problem
        if not 0 < self._silence_seconds <= self.watchdog.silent:
            return None
        problem = "it gives only silence; check that it is not muted"
        if self._reopens and before < _REOPEN_SILENT_SECONDS <= self.watchdog.silent:
            raise AudioError(problem)  # once: a noise gate gives silence all night
        return problem

    def _retune(self) -> None:
        if (wanted := self.tuning.current()) is self._applied:
            return
        self._applied, old = wanted, self.detector
        if wanted.model is old.model:
            self._emit(old.select(**wanted.selection))
            return
        self._emit(old.flush())
        new = Detector(wanted.model, old.sample_rate, source=self.name, **wanted.selection)
        new.skip(round(old.seconds * old.sample_rate))
        new.watchers, new.decoder.count = old.watchers, old.decoder.count
        self.detector = new

    def _lose(self, problem: str | None, expected: bool = False) -> None:
        self._emit(self.detector.flush())
        self.attendance.interrupt()
        self.watchdog.forget_blocks()
        self.faults += self.status.hearing and not expected
        self._set(SourceStatus(False, problem), expected)

    def _set(self, status: SourceStatus, expected: bool = False) -> None:
        if status == self.status:
            return
        name = printable(self.name)
        if status.problem and not expected:
            named = status.problem.startswith(name)
            self._complaints.fail(status.problem if named else f"{name}: {status.problem}")
        elif status.hearing and self.live:
            log.info("listening to %s", name)
            self._complaints.fault = None
        self.status = status
        self.publish([])

    def _emit(self, events: list[Event]) -> None:
        if events:
            self.publish(stamp(events, self.detector, self._last_audio) if self.live else events)
