"""The one listening loop: the blocks of a source go in, and events come out."""

import logging
import threading
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from numbers import Real

from edge_aec.audio.channels import mix
from edge_aec.audio.source import Block, Source
from edge_aec.decoding.rules import RuleSet
from edge_aec.errors import ConfigError, printable
from edge_aec.events import Event
from edge_aec.features import Floats
from edge_aec.model.model import Model
from edge_aec.streaming.detector import Detector

log = logging.getLogger(__name__)


class Session:
    """Listens to one source. Its clock and its event ids run on across gaps and changes of model.

    The caller passes each of `iter_blocks` to `feed`, and calls `close` at the end. Use it from
    one thread at a time.
    """

    def __init__(
        self, source: Source, model: Model, rules: RuleSet, name: str | None = None
    ) -> None:
        self.name = source.name if name is None else name  # the `source` of its events
        self.detector = Detector(model, source=self.name, rules=rules)
        self.received_seconds = 0.0  # of audio, without the gaps
        self._source = source
        self._duration: float | None = None
        self._fed_at: float | None = None  # when the last block came, by the monotonic clock
        self._in_gap = False
        self._is_ahead = False
        self._has_named_playback = False

    @property
    def is_over(self) -> bool:
        """Whether the clock has reached the duration that `iter_blocks` was given."""
        if self._duration is None:
            return False
        return self.detector.seconds + 1 / self.detector.sample_rate > self._duration

    def iter_blocks(
        self, stop: threading.Event | None = None, duration: float | None = None
    ) -> Generator[Block, None, None]:
        """Open the source, and yield its blocks until it ends, `stop` or `duration` seconds.

        A source that is waiting yields empty blocks. Closing the generator frees the source.
        """
        check_duration(duration)
        self._duration = duration
        step_seconds = self.detector.model.spec.geometry.step_seconds
        with closing(self._source.blocks(step_seconds)) as blocks:
            for block in blocks:
                yield block
                if self.is_over or (stop and stop.is_set()):
                    return

    def feed(self, block: Block) -> list[Event]:
        """Run the detector on one block, and return the events that it decides."""
        samples = block.samples
        if not len(samples):
            return []
        detector = self.detector
        seconds = len(samples) / block.rate
        now = time.monotonic()
        if self._in_gap and self._fed_at is not None:
            missed_seconds = max(0, now - self._fed_at - seconds)
            detector.skip(round(missed_seconds * block.rate), block.rate)
        self._in_gap = False
        self._is_ahead = block.is_ahead
        self._fed_at = now
        if block.dropped and (self.received_seconds or self._source.live):  # a track can start late
            lost = block.dropped / block.rate
            name = printable(self.name)
            log.warning("%s: %.2f s of audio lost after %.2f s", name, lost, detector.seconds)
        self.received_seconds += seconds
        events = []
        if block.dropped or block.rate != detector.sample_rate:
            events = detector.skip(block.dropped, block.rate)
        if self._duration and detector.seconds + seconds > self._duration:
            samples = samples[: max(0, round((self._duration - detector.seconds) * block.rate))]
        events += detector.push(samples)
        self._name_playback()
        return self._add_wall_time(events)

    def heard(self, block: Block, stride: int = 1) -> Floats:
        """Return every `stride`th frame of a block, mixed as the detector now mixes it."""
        frames = block.samples[::stride]
        mixer = self.detector.scorer.resampler.mixer
        if mixer and mixer.channels == frames.shape[1]:
            return mix(frames, mixer.weights)
        return frames[:, 0]

    def _name_playback(self) -> None:
        """Say once that a loud channel is left out, in case it is a microphone after all."""
        mixer = self.detector.scorer.resampler.mixer
        if mixer and mixer.playback and not self._has_named_playback:
            self._has_named_playback = True
            log.warning(
                "%s: channel %d is taken for an array's playback, and left out; "
                "if it is a microphone, give --channel %d",
                printable(self.name),
                mixer.playback[0],
                mixer.playback[0],
            )

    def gap(self) -> list[Event]:
        """End the open events, because audio has stopped. The next block skips the time between."""
        self._in_gap = True
        return self.close()

    def swap_model(self, model: Model, rules: RuleSet) -> list[Event]:
        """Go on with these rules and this model, and return the ends of events that this cuts off.

        With the same model, only the events of sounds that are switched off end.
        """
        if model is self.detector.model:
            return self._add_wall_time(self.detector.set_rules(rules))
        events = self.close()
        self.detector = self.detector.successor(model, rules)
        return events

    def close(self) -> list[Event]:
        """Decode the last of the audio, and end the open events."""
        return self._add_wall_time(self.detector.flush())

    def _add_wall_time(self, events: list[Event]) -> list[Event]:
        """Give a live source's events their time of day.

        It counts back from now, since a Pi sets its clock after booting and sound cards drift.
        """
        if not events or not self._source.live or self._is_ahead or self._fed_at is None:
            return events
        elapsed = self.detector.seconds + time.monotonic() - self._fed_at
        began = datetime.now(UTC) - timedelta(seconds=elapsed)
        timed = []
        for event in events:
            moment = began + timedelta(seconds=event.offset or event.onset)
            timed.append(replace(event, time=moment.astimezone().isoformat("T", "milliseconds")))
        return timed


def check_duration(duration: float | None) -> None:
    if duration is not None and not (isinstance(duration, Real) and duration > 0):
        raise ConfigError(f"the duration is {duration!r}; give a number of seconds above 0")
