"""What every table needs: training a row, running rows side by side, and printing the spread."""

import json
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from edge_aec.lab.training.run import train

RECIPES = Path(__file__).parents[2] / "recipes"
Metrics = dict[str, float]
Job = Callable[[], Metrics]


@dataclass(frozen=True)
class Experiment:
    corpus: Path
    out: Path
    split: str  # the one that is scored
    seeds: int
    changes: tuple[str, ...] = ()  # to every recipe

    def train(
        self, recipe: str, name: str, data: Sequence[Path], *changes: str, init: Path | None = None
    ) -> Path:
        """Train a recipe, unless that run has already finished."""
        return train(
            RECIPES / f"{recipe}.toml",
            data,
            self.out / "runs" / name,
            changes=[*changes, *self.changes],
            cache_dir=self.out / "cache",
            init=init,
        )

    def run(self, jobs: Mapping[str, Job]) -> dict[str, Metrics]:
        """Run one job on each core, and store each one's metrics and CPU seconds."""
        folder = self.out / self.split
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"{name}.json" for name in jobs]
        with ProcessPoolExecutor(
            os.cpu_count(), initializer=partial(torch.set_num_threads, 1)
        ) as pool:
            found = tqdm(pool.map(_run_once, paths, jobs.values()), total=len(jobs), disable=None)
            return dict(zip(jobs, found, strict=True))


def _run_once(path: Path, job: Job) -> Metrics:
    if not path.exists():
        began = time.process_time()
        path.write_text(json.dumps(job() | {"cpu": time.process_time() - began}))
    return dict(json.loads(path.read_text()))


def spread(values: Iterable[float], digits: int = 3, sign: str = "") -> str:
    """Format the mean over seeds and their standard deviation."""
    found = np.array([*values])
    deviation = f" ± {found.std(ddof=1):.{digits}f}" if len(found) > 1 else ""
    return f"{found.mean():{sign}.{digits}f}{deviation}"


def print_cost(results: Mapping[str, Metrics]) -> None:
    print(f"CPU time: {sum(x['cpu'] for x in results.values()) / 60:.0f} minutes\n")
