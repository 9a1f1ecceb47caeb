"""The one training loop. The recipe chooses its network, batches and losses."""

import copy
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec
import torch
from lightning_fabric import Fabric
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn
from tqdm import tqdm

from edge_aec.errors import ConfigError
from edge_aec.lab.nn.checkpoint import FILE_NAME, Checkpoint, ModelConfig
from edge_aec.lab.nn.network import Network, State, autocast_forward
from edge_aec.lab.nn.transfer import load_pretrained
from edge_aec.lab.training.batches import Batch, BatchDataset
from edge_aec.lab.training.distributed import launch, uses_bfloat16
from edge_aec.lab.training.metric_logger import MetricLogger
from edge_aec.lab.training.objective import Objective, TeacherOutput
from edge_aec.lab.training.optimizer import make_optimizers, schedule
from edge_aec.lab.training.recipe import Recipe

LOG_EVERY = 50
# A resumed run may differ in these, as when it moves to another machine.
_FREE_KEYS = ("device", "precision", "workers", "checkpoint_every", "tensorboard")
Carried = tuple[State, State]  # the student's state and the mean teacher's


class Trainer:
    def __init__(self, recipe: Recipe, description: ModelConfig, distil: bool, out: Path) -> None:
        torch.manual_seed(recipe.run.seed)
        self.recipe, self.description, self.out, self.step = recipe, description, out, 0
        student = description.build()
        student.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.objective = Objective(student, description.tree, recipe, distil)
        self.mean_teacher = _fixed_copy(student)
        self.anchor = _fixed_copy(student) if recipe.loss.anchor else None
        for module in student.backbone() if recipe.run.freeze else ():
            module.requires_grad_(False).eval()
        self.optimizers = make_optimizers(self.objective, recipe.run)
        fresh = student.initial_state(recipe.run.batch), student.initial_state(recipe.views)
        self._carried: list[Carried] = [fresh] * recipe.run.processes * recipe.run.machines

    def start_from(self, checkpoint: Checkpoint) -> None:
        """Take another run's weights, with a new schedule."""
        for network in filter(None, (self.objective.network, self.mean_teacher, self.anchor)):
            load_pretrained(network, self.description.tree, checkpoint)
        theirs, ours = checkpoint.description, self.description
        same = (theirs.network, theirs.tree.labels) == (ours.network, ours.tree.labels)
        shapes = {name: x.shape for name, x in self.objective.state_dict().items()}
        student = {
            name: weight
            for name, weight in checkpoint.training["student"].items()
            if shapes.get(name) == weight.shape and (same or not name.startswith("network."))
        }
        self.objective.load_state_dict(student, strict=False)

    def resume(self, checkpoint: Checkpoint) -> None:
        saved = checkpoint.training
        recipe = msgspec.convert(saved.get("recipe", {}), Recipe)
        run = msgspec.structs.replace(
            recipe.run, **{key: getattr(self.recipe.run, key) for key in _FREE_KEYS}
        )
        if (
            msgspec.structs.replace(recipe, run=run) != self.recipe
            or checkpoint.description != self.description
            or saved["student"].keys() != self.objective.state_dict().keys()
        ):
            raise ConfigError(
                f"{self.out} holds a run with another recipe, teacher or data; choose another --out"
            )
        self.start_from(checkpoint)
        if self.anchor:
            self.anchor.load_state_dict(saved["anchor"])
        for optimizer, state in zip(self.optimizers, saved["optimizers"], strict=True):
            optimizer.load_state_dict(state)
        self.step, self._carried = saved["step"], saved["carried"]

    def fit(self, batches: BatchDataset, last_step: int) -> None:
        self.objective.learns.copy_(torch.from_numpy(batches.learns))
        launch(lambda fabric: self._loop(fabric, batches, last_step), self.recipe.run)

    def _loop(self, fabric: Fabric, batches: BatchDataset, last_step: int) -> None:
        run, leader = self.recipe.run, fabric.is_global_zero
        objective, carried = self._set_up(fabric)
        sample = batches.sample() if leader else torch.zeros(0)
        curves = MetricLogger(self.out, self.step, run.tensorboard) if leader else None
        quiet = None if leader else True  # None: only on a terminal
        with tqdm(desc="training", total=last_step, initial=self.step, disable=quiet) as bar:
            for batch in batches.stream(range(self.step, last_step), fabric.global_rank):
                terms, carried = self._score(objective, fabric.to_device(batch), carried)
                fabric.backward(self._total(terms, fabric))
                self._update(fabric)
                bar.update()
                done = self.step == last_step
                if curves:
                    curves.add({name: term.item() for name, term in terms.items()})
                    if done or self.step % LOG_EVERY == 0:
                        bar.set_postfix(curves.write(self.step))
                if done or self.step % run.checkpoint_every == 0:
                    self._save(fabric, sample, carried)
        if curves:
            curves.close()

    def _set_up(self, fabric: Fabric) -> tuple[nn.Module, Carried]:
        if len({fabric.broadcast(self.step, rank) for rank in range(fabric.world_size)}) > 1:
            raise ConfigError(f"the machines have different checkpoints; share or copy {self.out}")
        self.objective.in_bfloat16 = uses_bfloat16(self.recipe.run)
        objective = fabric.setup_module(self.objective)
        for network in filter(None, (self.mean_teacher, self.anchor)):
            network.to(fabric.device)
        for optimizer in self.optimizers:  # loading moves its state to where the weights are
            optimizer.load_state_dict(optimizer.state_dict())
        return objective, fabric.to_device(self._carried[fabric.global_rank])

    def _score(
        self, objective: nn.Module, batch: Batch, carried: Carried
    ) -> tuple[dict[str, Tensor], Carried]:
        state, teacher_state = (_reset(own, batch.keep) for own in carried)
        teacher, anchor, bfloat16 = None, None, self.objective.in_bfloat16
        if self.recipe.has_mean_teacher:
            out = autocast_forward(self.mean_teacher, batch.view, teacher_state, bfloat16)
            teacher, teacher_state = TeacherOutput.of(self.mean_teacher, out), out.state
        if self.anchor:
            anchor = TeacherOutput.of(
                self.anchor, autocast_forward(self.anchor, batch.features, state, bfloat16)
            )
        ramp = min(1.0, self.step / max(1e-9, self.recipe.loss.ramp * self.recipe.run.steps)) ** 2
        terms, state = objective(batch, state, teacher, anchor, ramp)
        return terms, (state, teacher_state)

    def _total(self, terms: dict[str, Tensor], fabric: Fabric) -> Tensor:
        """Processes wait for every weight's gradient, also of a branch that no loss reaches."""
        weights = self.objective.parameters() if fabric.world_size > 1 else ()
        return torch.stack([*terms.values(), *(0 * weight.sum() for weight in weights)]).sum()

    def _update(self, fabric: Fabric) -> None:
        run, student = self.recipe.run, self.objective.network
        norm = torch.nn.utils.clip_grad_norm_(self.objective.parameters(), run.gradient_limit)
        if not norm.isfinite():
            raise ConfigError(f"training diverged at step {self.step}; lower the learning rate")
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = run.learning_rate * schedule(self.step, run.steps)
            optimizer.step()
            optimizer.zero_grad()
        self.step += 1
        # Batch-norm statistics are averaged over the processes, and then with their weights.
        statistics = [x for name, x in student.named_buffers() if ".running_" in name]
        if statistics and fabric.world_size > 1:
            shared = torch.as_tensor(fabric.all_reduce(torch.cat(statistics)))
            for own, part in zip(statistics, shared.split([*map(len, statistics)]), strict=True):
                own.copy_(part)
        average = get_ema_multi_avg_fn(min(run.average, self.step / (self.step + 9)))
        mean, latest = (
            [x for x in network.state_dict().values() if x.is_floating_point()]
            for network in (self.mean_teacher, student)
        )
        average(mean, latest, None)

    def _save(self, fabric: Fabric, sample: Tensor, carried: Carried) -> None:
        own = tuple(tuple(tensor.cpu().clone() for tensor in state) for state in carried)
        training: dict[str, Any] = {
            "recipe": msgspec.to_builtins(self.recipe),
            "step": self.step,
            "student": self.objective.state_dict(),
            "anchor": self.anchor and self.anchor.state_dict(),
            "taught": self._taught(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "carried": [fabric.broadcast(own, rank) for rank in range(fabric.world_size)],
        }
        if fabric.is_global_zero:
            checkpoint = Checkpoint(self.description, self.mean_teacher, sample, training)
            checkpoint.save(self.out / FILE_NAME)

    def _taught(self) -> list[str]:
        """The sounds that an anchored run has labels for."""
        tree, learns = self.description.tree, self.objective.learns.tolist()
        return tree.deepest(dict.fromkeys(compress(tree.labels, learns), 1)) if self.anchor else []


def _fixed_copy(network: Network) -> Network:
    return copy.deepcopy(network).eval().requires_grad_(False)


def _reset(state: State, keep: Tensor) -> State:
    return tuple(x * keep[: len(x)].view(-1, *[1] * (x.ndim - 1)) for x in state)
