"""Writes the mean of each loss to `losses.csv` and, if asked, to TensorBoard."""

import csv
import time
from collections import Counter
from pathlib import Path

from lightning_fabric.loggers.tensorboard import TensorBoardLogger


class MetricLogger:
    def __init__(self, out: Path, step: int, tensorboard: bool) -> None:
        """A killed run logged steps after its last checkpoint, `step`. They are dropped."""
        self._path, self._totals, self._began = out / "losses.csv", Counter[str](), time.monotonic()
        if self._path.exists():
            lines = self._path.read_bytes().splitlines(keepends=True)
            later = (i for i, x in enumerate(lines[1:], 1) if int(x.split(b",")[0]) > step)
            with self._path.open("r+b") as file:
                file.truncate(sum(map(len, lines[: next(later, None)])) if step else 0)
        self._board = None
        if tensorboard:
            self._board = TensorBoardLogger(out, "tensorboard", "", purge_step=step + 1)

    def add(self, losses: dict[str, float]) -> None:
        self._totals.update({"batches": 1} | losses)

    def write(self, step: int) -> dict[str, float]:
        """Logs and returns the means since the last call."""
        batches, seconds = self._totals.pop("batches"), round(time.monotonic() - self._began)
        means = {name: round(total / batches, 4) for name, total in self._totals.items()}
        self._totals.clear()
        with self._path.open("a", encoding="utf-8", newline="") as file:
            header = [] if file.tell() else [["step", "seconds", *means]]
            csv.writer(file).writerows([*header, [step, seconds, *means.values()]])
        if self._board:
            self._board.log_metrics(means, step)
            self._board.experiment.flush()
        return means

    def close(self) -> None:
        """TensorBoard writes from a thread, which only closing waits for."""
        if self._board:
            self._board.finalize("finished")
