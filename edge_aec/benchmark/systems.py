"""edge-aec and its baseline, YAMNet, behind one interface, for comparing speed and accuracy."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from edge_aec.benchmark import yamnet
from edge_aec.benchmark.process import Script, cli_script
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.model import tflite_backend
from edge_aec.model.model import BUNDLED, Model
from edge_aec.streaming.detector import Detector
from edge_aec.streaming.tagging import peak

_SHORTEST_YAMNET = """
import sys, wave, numpy
from {package}.interpreter import Interpreter
yamnet = Interpreter(sys.argv[1], num_threads=1)
yamnet.allocate_tensors()
samples = numpy.frombuffer(wave.open(sys.argv[2]).readframes({window}), "<i2")
yamnet.set_tensor(yamnet.get_input_details()[0]["index"], samples.astype("f4") / 32768)
yamnet.invoke()
"""


class EventStart(NamedTuple):
    name: str | None  # the AudioSet id, or the label of a node that has none
    at: float  # seconds of audio that had arrived when it was reported


class System(Protocol):
    name: str
    hop: int  # samples

    @property
    def ids(self) -> Sequence[str | None]:
        """Return the AudioSet id of each score that `tags` gives."""

    def tags(self, samples: Floats) -> Floats:
        """Score a whole recording for each class."""

    def detect(self, samples: Floats) -> list[EventStart]:
        """List the events that it reports in a recording, at its default settings."""

    def tag_and_detect(self, samples: Floats) -> tuple[Floats, list[EventStart]]:
        """Give what `tags` and `detect` give, without scoring any audio twice."""

    def stream(self) -> Callable[[Floats], bool]:
        """Start a stream: a function that takes one hop and says whether a knock is reported."""

    def cold_start_script(self, wav: Path) -> Script:
        """Return a script that starts the system, processes the file and exits."""


class EdgeAec:
    name = "edge-aec"

    def __init__(self, model: Model, path: str | None = None) -> None:
        self._model = model
        self._path = path or str(BUNDLED[model.backend])
        self.hop = model.spec.geometry.step

    @property
    def ids(self) -> Sequence[str | None]:
        return [node.audioset_id for node in self._model.tree.nodes]

    def tags(self, samples: Floats) -> Floats:
        return self.tag_and_detect(samples)[0]

    def detect(self, samples: Floats) -> list[EventStart]:
        return self.tag_and_detect(samples)[1]

    def tag_and_detect(self, samples: Floats) -> tuple[Floats, list[EventStart]]:
        coarse = []
        detector = Detector(self._model)
        detector.score_callbacks.append(lambda scores, _: coarse.append(scores.coarse))
        starts = [
            EventStart(event.audioset_id or event.label, event.emitted_at)
            for event in detector.push(samples) + detector.flush()
            if event.kind == "start"
        ]
        return peak(np.concatenate(coarse)), starts

    def stream(self) -> Callable[[Floats], bool]:
        push = Detector(self._model).push
        return lambda hop: any(x.kind == "start" and x.label == "knock" for x in push(hop))

    def cold_start_script(self, wav: Path) -> Script:
        return cli_script("listen", "--model", self._path, "--input", str(wav))


class Baseline:
    """YAMNet. It streams and tags at `hop`, and detects by Frigate's rule, as most people do."""

    THRESHOLD = 0.8
    GATE_RMS = 500 / 32768
    HOLD_SECONDS = 30
    SCORE_CHANGE = 0.25

    def __init__(self, path: Path, hop: int = yamnet.HOP) -> None:
        self._yamnet = yamnet.Yamnet(path)
        self.name = f"YAMNet, {hop / SAMPLE_RATE:g} s hop"
        self.hop = hop

    @property
    def ids(self) -> Sequence[str | None]:
        return self._yamnet.classes

    def tags(self, samples: Floats) -> Floats:
        return self.window_scores(samples).max(axis=0)

    def window_scores(self, samples: Floats) -> Floats:
        """Score each class at each hop."""
        padded = np.pad(samples, (0, -max(0, len(samples) - yamnet.WINDOW) % self.hop))
        logit_codes = self._yamnet(padded, self.hop)[:, : yamnet.CLASSES]
        return self._yamnet.probability[logit_codes]

    def detect(self, samples: Floats) -> list[EventStart]:
        windows = np.pad(samples, (0, -len(samples) % yamnet.WINDOW)).reshape(-1, yamnet.WINDOW)
        starts = []
        last_active: dict[int, float] = {}
        for number, window in enumerate(windows, 1):
            if np.sqrt(np.mean(window**2)) < self.GATE_RMS:
                continue
            now = number * yamnet.WINDOW / SAMPLE_RATE
            for column in np.flatnonzero(self.tags(window) > self.THRESHOLD).tolist():
                if now - last_active.get(column, -np.inf) > self.HOLD_SECONDS:
                    starts.append(EventStart(self.ids[column], now))
                last_active[column] = now
        return starts

    def tag_and_detect(self, samples: Floats) -> tuple[Floats, list[EventStart]]:
        return self.tags(samples), self.detect(samples)  # their windows differ

    def stream(self) -> Callable[[Floats], bool]:
        """Start a stream. YAMNet does not name a synthesized knock, so any change counts."""
        window = np.zeros(yamnet.WINDOW, np.float32)
        scores = np.ones(yamnet.CLASSES, np.float32)

        def step(hop: Floats) -> bool:
            nonlocal scores
            window[: -len(hop)] = window[len(hop) :]
            window[-len(hop) :] = hop
            previous = scores
            scores = self._yamnet.classify(window)
            return bool(np.abs(scores - previous).max() >= self.SCORE_CHANGE)

        return step

    def cold_start_script(self, wav: Path) -> Script:
        source = _SHORTEST_YAMNET.format(package=tflite_backend.installed(), window=yamnet.WINDOW)
        return Script(source, [str(self._yamnet.path), str(wav)])
