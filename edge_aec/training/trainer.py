"""The training loop."""

import copy
import csv
import time
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import torch
from lightning_fabric import Fabric
from torch.optim.swa_utils import get_ema_multi_avg_fn
from tqdm import tqdm

from edge_aec.data.scenes import SceneMixer
from edge_aec.errors import ConfigError
from edge_aec.nn.checkpoint import FILE_NAME, Checkpoint, Description
from edge_aec.nn.crnn import Crnn, State
from edge_aec.training.objective import Batch, Objective
from edge_aec.training.optimizer import make_optimizers, schedule
from edge_aec.training.processes import launch
from edge_aec.training.recipe import Recipe

LOG_EVERY = 50
_LARGEST_GRADIENT = 20
KEPT_FRAMES = 11_250  # 15 minutes of scenes stay in the checkpoint


class Trainer:
    """Each batch depends on the seed, the step and the process alone, so a run resumes exactly."""

    def __init__(self, recipe: Recipe, description: Description, distil: bool, out: Path) -> None:
        torch.manual_seed(recipe.run.seed)
        self.recipe, self.description, self.out, self.step = recipe, description, out, 0
        student = description.build()
        student.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.objective = Objective(student, description.tree, recipe, distil)
        self.mean_teacher: Crnn = copy.deepcopy(student).eval().requires_grad_(False)
        self.optimizers = make_optimizers(self.objective, recipe.run)
        share = recipe.loss.consistency_share if recipe.loss.consistency else 0
        self._views = int(np.ceil(share * recipe.run.batch))
        # The state that each process carries, for the student and for the mean teacher.
        fresh = student.initial_state(recipe.run.batch), student.initial_state(self._views)
        self._carried: list[tuple[State, State]] = [fresh] * recipe.run.processes

    def start_from(self, checkpoint: Checkpoint) -> None:
        """Take another run's weights, with a new schedule."""
        theirs, ours = checkpoint.description, self.description
        if (theirs.network, theirs.tree.labels) != (ours.network, ours.tree.labels):
            raise ConfigError("--init has another network or tree; use the recipe that made it")
        self.mean_teacher.load_state_dict(checkpoint.network.state_dict())
        self.objective.load_state_dict(checkpoint.training["student"], strict=False)

    def resume(self, checkpoint: Checkpoint) -> None:
        saved = checkpoint.training
        if (
            msgspec.convert(saved["recipe"], Recipe) != self.recipe
            or checkpoint.description != self.description
            or saved["student"].keys() != self.objective.state_dict().keys()
        ):
            raise ConfigError(
                f"{self.out} holds a run with another recipe, teacher or data; choose another --out"
            )
        self.start_from(checkpoint)
        for optimizer, state in zip(self.optimizers, saved["optimizers"], strict=True):
            optimizer.load_state_dict(state)
        self.step, self._carried = saved["step"], saved["carried"]

    def fit(self, mixer: SceneMixer, last_step: int) -> None:
        launch(lambda fabric: self._loop(fabric, mixer, last_step), self.recipe.run.processes)

    def _loop(self, fabric: Fabric, mixer: SceneMixer, last_step: int) -> None:
        run = self.recipe.run
        objective = fabric.setup_module(self.objective)
        state, teacher_state = self._carried[fabric.global_rank]
        rng = np.random.default_rng(run.seed)
        kept = [mixer(rng).features for _ in range(KEPT_FRAMES // mixer.frames)]
        scenes = torch.from_numpy(np.concatenate(kept)).half()
        totals, began = Counter[str](), time.monotonic()
        quiet = None if fabric.is_global_zero else True  # None: only on a terminal
        with tqdm(desc="training", total=last_step, initial=self.step, disable=quiet) as bar:
            while self.step < last_step:
                rng = np.random.default_rng([run.seed, self.step, fabric.global_rank])
                batch = self._batch(mixer, rng)
                keep = torch.from_numpy(rng.random(run.batch) >= run.reset)
                view = None
                if self._views:
                    view = self.mean_teacher(batch.dry_features, _reset(teacher_state, keep))
                    teacher_state = view.state
                ramp = (
                    min(1.0, 2 * self.step / run.steps) ** 2
                )  # early on, all-off agrees trivially
                terms, state = objective(batch, _reset(state, keep), view, ramp)
                fabric.backward(torch.stack([*terms.values()]).sum())
                self._update()
                totals.update({"batches": 1} | {name: x.item() for name, x in terms.items()})
                bar.update()
                done = self.step == last_step
                if fabric.is_global_zero and (done or self.step % LOG_EVERY == 0):
                    bar.set_postfix(self._log(totals, time.monotonic() - began))
                if done or self.step % run.checkpoint_every == 0:
                    self._save(fabric, scenes, (state, teacher_state))

    def _batch(self, mixer: SceneMixer, rng: np.random.Generator) -> Batch:
        scenes = [mixer(rng) for _ in range(self.recipe.run.batch)]
        features, dry, *labels = (np.stack(part) for part in zip(*scenes, strict=True))
        parts = features, mixer.lfbe(0.1 * dry[: max(1, self._views)]), *labels
        return Batch(*map(torch.from_numpy, parts))

    def _update(self) -> None:
        run = self.recipe.run
        if not torch.nn.utils.clip_grad_norm_(
            self.objective.parameters(), _LARGEST_GRADIENT
        ).isfinite():
            raise ConfigError(f"training diverged at step {self.step}; lower the learning rate")
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = run.learning_rate * schedule(self.step, run.steps)
            optimizer.step()
            optimizer.zero_grad()
        self.step += 1
        # Batch-norm statistics are averaged with the weights that they describe.
        average = get_ema_multi_avg_fn(min(run.average, self.step / (self.step + 9)))
        mean, latest = (
            [x for x in network.state_dict().values() if x.is_floating_point()]
            for network in (self.mean_teacher, self.objective.network)
        )
        average(mean, latest, None)

    def _log(self, totals: Counter[str], seconds: float) -> dict[str, float]:
        batches = totals.pop("batches")
        means = {name: round(total / batches, 4) for name, total in totals.items()}
        totals.clear()
        with (self.out / "losses.csv").open("a", encoding="utf-8", newline="") as file:
            header = [] if file.tell() else [["step", "seconds", *means]]
            csv.writer(file).writerows([*header, [self.step, round(seconds), *means.values()]])
        return means

    def _save(self, fabric: Fabric, scenes: torch.Tensor, carried: tuple[State, State]) -> None:
        own = tuple(tuple(tensor.clone() for tensor in state) for state in carried)
        training = {
            "recipe": msgspec.to_builtins(self.recipe),
            "step": self.step,
            "student": self.objective.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "carried": [fabric.broadcast(own, rank) for rank in range(fabric.world_size)],
        }
        if fabric.is_global_zero:
            checkpoint = Checkpoint(self.description, self.mean_teacher, scenes, training)
            checkpoint.save(self.out / FILE_NAME)


def _reset(state: State, keep: torch.Tensor) -> State:
    return tuple(x * keep[: len(x)].view(-1, *[1] * (x.ndim - 1)) for x in state)
