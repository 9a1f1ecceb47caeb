"""The line on a terminal that shows the input level and what is heard now."""

import math
import os
import sys

from edge_aec.streaming.listening import BlockResult

_BAR, _FLOOR_DB = 12, -72
_WORTH_SHOWING = 0.2
_ERASE = "\r\x1b[K"


class StatusLine:
    """Does nothing unless stderr is a terminal."""

    def __init__(self) -> None:
        self._on = sys.stderr.isatty()

    def show(self, moment: BlockResult) -> None:
        if self._on and len(moment.block.samples):
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            self._write(f"{_level(moment)}  {_heard(moment)}"[: width - 1])

    def clear(self) -> None:
        if self._on:
            self._write("")

    def _write(self, text: str) -> None:
        print(_ERASE + text, end="", file=sys.stderr, flush=True)


def _level(moment: BlockResult) -> str:
    samples = moment.block.samples
    decibels = 20 * math.log10(max(float(samples.std(axis=0).max()), 1e-6))
    filled = round(_BAR * min(1, max(0, 1 - decibels / _FLOOR_DB)))
    note = "" if samples.any() else " no signal: is it muted?"
    note = " clipping" if abs(samples).max() >= 0.999 else note
    return f"[{'#' * filled:{_BAR}}] {decibels:4.0f} dBFS{note}"


def _heard(moment: BlockResult) -> str:
    tree = moment.detector.model.tree
    likely = {x: score for x, score in moment.detector.tags.items() if score >= _WORTH_SHOWING}
    deepest = tree.deepest(likely)[:3]
    return ", ".join(f"{tree.name(x)} {likely[x]:.2f}" for x in deepest)
