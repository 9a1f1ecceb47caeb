"""One source under supervision: it runs on its own thread, and is opened again when it fails."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing

from edge_aec.audio.source import STALL_SECONDS, Block, Source
from edge_aec.errors import AudioError, EdgeAecError, printable
from edge_aec.events import Event
from edge_aec.model.model import Model
from edge_aec.service.audio_history import AudioHistory
from edge_aec.service.coverage import CoverageTracker
from edge_aec.service.faults import FaultLog
from edge_aec.service.signal_monitor import LEVEL_BLOCKS, STRIDE, SignalMonitor
from edge_aec.service.source_settings import SourceSettings
from edge_aec.service.source_status import SourceState, SourceStatus
from edge_aec.streaming.detector import ScoreCallback
from edge_aec.streaming.reopening import ReopeningPauses
from edge_aec.streaming.selection import missing_alarms_notice
from edge_aec.streaming.session import Session
from edge_aec.utils.retry import RetryPolicy

_FIRST_AUDIO_SECONDS = 15
_REOPEN_SILENT_SECONDS = 300
_NO_FAULT_YET = (SourceState.STARTING, SourceState.RECEIVING)
_AHEAD = (
    "its audio comes faster than real time, so it has no time of day and stays out of any "
    "history; for a recording, use `edge-aec detect --history`"
)
log = logging.getLogger(__name__)


class SourceWorker:
    """Drives a `Session` through the states of `SourceState`. Sinks know it as a `SourceView`.

    Without a `retry` policy, as for a file or a pipe, the source is opened only once.
    """

    def __init__(
        self,
        name: str,
        source: Source,
        settings: SourceSettings,
        retry: RetryPolicy | None,
        silence_seconds: float,
    ) -> None:
        self.name = name
        self.title = name
        self.live = source.live
        self.settings = settings
        self.applied = settings.current()
        self.status = SourceStatus()
        self.heartbeat = time.monotonic()
        self.faults = 0
        self.lost_seconds = 0.0
        self.coverage = CoverageTracker(name)
        self.audio_history: AudioHistory | None = None
        self.publish: Callable[[list[Event]], None] = lambda _: None  # [] when `status` changes
        self._session = Session(source, self.applied.model, self.applied.rules, name)
        self._monitor = SignalMonitor()
        self._fault_log = FaultLog()
        self._is_ahead = False
        self._retry = retry
        self._silence_seconds = silence_seconds
        if self.live and (notice := missing_alarms_notice(self.model, self.applied.labels)):
            log.warning("%s: %s", printable(name), notice)

    @property
    def seconds(self) -> float:
        return self._session.detector.seconds

    @property
    def model(self) -> Model:
        return self.settings.model

    def level(self, blocks: int = LEVEL_BLOCKS) -> float:
        return self._monitor.level(blocks)

    def add_score_callback(self, callback: ScoreCallback) -> None:
        self._session.detector.score_callbacks.append(callback)

    def remove_score_callback(self, callback: ScoreCallback) -> None:
        self._session.detector.score_callbacks.remove(callback)

    def keep_audio(self) -> None:
        """Start to keep the last audio in `audio_history`."""
        history = AudioHistory(self.model.spec.geometry.step)
        self.add_score_callback(lambda scores, end: history.record(scores.samples, end))
        self.audio_history = history

    def run(self, stop: threading.Event, duration: float | None, must_open: bool) -> None:
        """Listen until FINISHED or FAILED. With `must_open`, the first attempt must give audio."""
        session = self._session
        began = time.monotonic()
        pauses: ReopeningPauses | None = None
        while not stop.is_set():
            try:
                self._listen(stop, duration, must_open)
                return
            except EdgeAecError as error:
                problem = str(error)
            never_opened = must_open and not session.received_seconds
            out_of_time = duration and time.monotonic() - began > duration
            if self._retry is None or never_opened or out_of_time:
                self._interrupt(SourceState.FAILED, problem)
                return
            self._interrupt(SourceState.RETRYING, problem)
            pauses = pauses or ReopeningPauses(self._retry)
            stop.wait(pauses.after_failure(session.received_seconds))
            self.heartbeat = time.monotonic()
        self._set_status(SourceStatus(SourceState.FINISHED, self.status.problem))

    def _listen(self, stop: threading.Event, duration: float | None, must_open: bool) -> None:
        """Open the source once and listen until it is FINISHED, or raise its failure."""
        deadline = time.monotonic() + _FIRST_AUDIO_SECONDS
        with closing(self._session.iter_blocks(stop, duration)) as blocks:
            for block in blocks:
                self.heartbeat = time.monotonic()
                self._apply_settings()
                if len(block.samples):
                    self._process_block(block)
                    deadline = time.monotonic() + STALL_SECONDS + 0.5  # after the source's own
                elif self.heartbeat > deadline and self.status.state in _NO_FAULT_YET:
                    self._interrupt(SourceState.STALLED, "no audio arrives; check what feeds it")
        if stop.is_set() or self._session.is_over:
            self._interrupt(SourceState.FINISHED, None)
        elif self._retry and not must_open:  # cameras state false lengths too
            raise AudioError("its audio has ended; check the camera")
        else:
            self._interrupt(SourceState.FINISHED, "its audio has ended")

    def _process_block(self, block: Block) -> None:
        self.lost_seconds += block.dropped / block.rate
        problem = self._check_signal(block)
        self._set_status(SourceStatus(SourceState.RECEIVING, problem))
        if block.is_ahead and not self._is_ahead:
            log.warning("%s: %s", printable(self.name), _AHEAD)
        elif self._is_ahead and not block.is_ahead:
            log.info("%s: its audio comes in real time again", printable(self.name))
        self._is_ahead = block.is_ahead
        if block.dropped or problem or block.is_ahead:
            self.coverage.interrupt()
        if not (problem or block.is_ahead):
            self.coverage.note(len(block.samples) / block.rate, self.applied.audible)
        self._emit(self._session.feed(block))

    def _check_signal(self, block: Block) -> str | None:
        """Return what is wrong with audio that does arrive, or raise if reopening may cure it."""
        monitor = self._monitor
        silent_before = monitor.silent_seconds
        monitor.update(block, self._session.heard(block, STRIDE))
        if not self.live:
            return None
        if monitor.stuck:
            problem = "it repeats the same audio; plug it in again"
            if self._retry:
                raise AudioError(problem)
            return problem
        if not 0 < self._silence_seconds <= monitor.faint_seconds:
            return None
        if not monitor.silent_seconds:
            return "it gives only a faint hiss; check that it is plugged in and turned up"
        problem = "it gives only silence; check that it is not muted"
        if self._retry and silent_before < _REOPEN_SILENT_SECONDS <= monitor.silent_seconds:
            raise AudioError(problem)  # once: a noise gate gives silence all night
        return problem

    def _apply_settings(self) -> None:
        wanted = self.settings.current()
        if wanted is not self.applied:
            events = self._session.swap_model(wanted.model, wanted.rules)
            self.applied = wanted
            self._emit(events)

    def _interrupt(self, state: SourceState, problem: str | None) -> None:
        """End the open events, and enter a state in which no audio comes."""
        self._emit(self._session.gap())
        self.coverage.interrupt()
        self._monitor.forget_blocks()
        if self.status.receiving and state is not SourceState.FINISHED:
            self.faults += 1
        self._set_status(SourceStatus(state, problem))

    def _set_status(self, status: SourceStatus) -> None:
        """Log a change of status, and wake the sinks for it."""
        if status == self.status:
            return
        name = printable(self.name)
        if status.problem and status.state is not SourceState.FINISHED:
            is_named = status.problem.startswith(name)
            self._fault_log.fail(status.problem if is_named else f"{name}: {status.problem}")
        elif status.receiving and self.live:
            log.info("listening to %s", name)
            self._fault_log.fault = None
        self.status = status
        self.publish([])

    def _emit(self, events: list[Event]) -> None:
        if events:
            self.publish(events)
