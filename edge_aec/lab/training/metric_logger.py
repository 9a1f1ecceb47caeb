"""Writes the losses and the validation scores to CSV files and, if asked, to TensorBoard."""

import csv
import logging
import time
from collections import Counter
from pathlib import Path

from lightning_fabric.loggers.tensorboard import TensorBoardLogger

LOSSES_FILE = "losses.csv"
VALIDATION_FILE = "validation.csv"
log = logging.getLogger(__name__)


class MetricLogger:
    def __init__(self, out: Path, step: int, tensorboard: bool) -> None:
        """A killed run logged steps after its last checkpoint, `step`. They are dropped."""
        self._out = out
        self._totals = Counter[str]()
        self._began = time.monotonic()
        for name in (LOSSES_FILE, VALIDATION_FILE):
            _drop_rows_after(out / name, step)
        self._board = None
        if tensorboard:
            self._board = TensorBoardLogger(out, "tensorboard", "", purge_step=step + 1)

    def add_losses(self, losses: dict[str, float]) -> None:
        self._totals.update({"batches": 1} | losses)

    def write_losses(self, step: int) -> dict[str, float]:
        """Log and return the mean of each loss since the last call."""
        batches = self._totals.pop("batches")
        means = {name: round(total / batches, 4) for name, total in self._totals.items()}
        self._totals.clear()
        self._write(LOSSES_FILE, step, means, board_prefix="")
        return means

    def write_validation(self, step: int, scores: dict[str, float]) -> None:
        if scores:
            rounded = {name: round(score, 4) for name, score in scores.items()}
            self._write(VALIDATION_FILE, step, rounded, board_prefix="validation/")
            log.info("step %d: mAP %.3f on other sources", step, scores["mAP"])

    def close(self) -> None:
        """Wait for TensorBoard, which writes from a thread."""
        if self._board:
            self._board.finalize("finished")

    def _write(self, name: str, step: int, values: dict[str, float], board_prefix: str) -> None:
        seconds = round(time.monotonic() - self._began)
        with (self._out / name).open("a", encoding="utf-8", newline="") as file:
            header = [] if file.tell() else [["step", "seconds", *values]]
            csv.writer(file).writerows([*header, [step, seconds, *values.values()]])
        if self._board:
            self._board.log_metrics({board_prefix + key: x for key, x in values.items()}, step)
            self._board.experiment.flush()


def _drop_rows_after(path: Path, step: int) -> None:
    if not path.exists():
        return
    lines = path.read_bytes().splitlines(keepends=True)
    later = (i for i, line in enumerate(lines[1:], 1) if int(line.split(b",")[0]) > step)
    kept = lines[: next(later, None)] if step else []
    with path.open("r+b") as file:
        file.truncate(sum(map(len, kept)))
