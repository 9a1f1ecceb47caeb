"""The line on a terminal that shows the input level and what is heard now."""

import math
import os
import sys

from edge_aec.audio.source import Block
from edge_aec.features import Floats
from edge_aec.streaming.detector import Detector
from edge_aec.streaming.session import Session

_BAR = 12
_FLOOR_DB = -72
_WORTH_SHOWING = 0.2
ERASE = "\r\x1b[K"


class StatusLine:
    """Shows the level and the likeliest sounds, if stderr is a terminal."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._on = sys.stderr.isatty()

    def show(self, block: Block) -> None:
        if self._on and len(block.samples):
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            level = _level(self._session.heard(block))
            self._write(f"{level}  {_likely_sounds(self._session.detector)}"[: width - 1])

    def clear(self) -> None:
        if self._on:
            self._write("")

    def _write(self, text: str) -> None:
        print(ERASE + text, end="", file=sys.stderr, flush=True)


def _level(samples: Floats) -> str:
    decibels = 20 * math.log10(max(float(samples.std()), 1e-6))
    note = "" if samples.any() else " no signal: is it muted?"
    note = " clipping" if abs(samples).max() >= 0.999 else note
    return level_bar(decibels) + note


def level_bar(decibels: float) -> str:
    filled = round(_BAR * min(1, max(0, 1 - decibels / _FLOOR_DB)))
    return f"[{'#' * filled:{_BAR}}] {decibels:4.0f} dBFS"


def _likely_sounds(detector: Detector) -> str:
    tree = detector.model.tree
    likely = {x: score for x, score in detector.tags.items() if score >= _WORTH_SHOWING}
    deepest = tree.deepest(likely)[:3]
    return ", ".join(f"{tree.name(x)} {likely[x]:.2f}" for x in deepest)
