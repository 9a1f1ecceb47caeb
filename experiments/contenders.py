"""edge-aec and YAMNet behind one interface, each at its default settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from edge_aec import Detector, Model
from edge_aec.benchmark import yamnet
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.evaluation.frame_scores import score
from edge_aec.streaming.tagging import peak


class Report(NamedTuple):
    name: str | None  # the AudioSet id, or for our own nodes the label
    at: float  # seconds of audio heard when it was reported


class Contender(Protocol):
    ids: Sequence[str | None]

    def tags(self, samples: Floats) -> Floats: ...

    def reports(self, samples: Floats) -> list[Report]: ...


class Ours:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.ids: Sequence[str | None] = [node.audioset_id for node in model.tree.nodes]

    def tags(self, samples: Floats) -> Floats:
        return peak(score(self.model, [samples]).coarse)

    def reports(self, samples: Floats) -> list[Report]:
        detector = Detector(self.model)
        events = detector.push(samples) + detector.flush()
        return [Report(e.audioset_id or e.label, e.emitted_at) for e in events if e.kind == "start"]


class Yamnet:
    """Tags at its publisher's 0.48 s hop. Reports by Frigate's rule, as most people run it."""

    THRESHOLD, GATE_RMS, HOLD_SECONDS = 0.8, 500 / 32768, 30

    def __init__(self, path: Path) -> None:
        self._model = yamnet.Yamnet(path)
        self.ids: Sequence[str | None] = self._model.classes

    def _scores(self, samples: Floats, hop: int) -> Floats:
        padded = np.pad(samples, (0, -max(0, len(samples) - yamnet.WINDOW) % hop))
        return self._model.probability[self._model(padded, hop)[:, : yamnet.CLASSES]]

    def tags(self, samples: Floats) -> Floats:
        return self._scores(samples, yamnet.HOP).max(axis=0)

    def reports(self, samples: Floats) -> list[Report]:
        windows = np.pad(samples, (0, -len(samples) % yamnet.WINDOW)).reshape(-1, yamnet.WINDOW)
        found, last = [], dict[int, float]()
        for number, window in enumerate(windows, 1):
            if np.sqrt(np.mean(window**2)) < self.GATE_RMS:
                continue
            now = number * yamnet.WINDOW / SAMPLE_RATE
            for column in np.flatnonzero(self.tags(window) > self.THRESHOLD).tolist():
                if now - last.get(column, -np.inf) > self.HOLD_SECONDS:
                    found.append(Report(self.ids[column], now))
                last[column] = now
        return found
