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
from edge_aec.lab.training.batch import Batch
from edge_aec.lab.training.batches import BatchDataset
from edge_aec.lab.training.distributed import launch, uses_bfloat16
from edge_aec.lab.training.metric_logger import MetricLogger
from edge_aec.lab.training.objective import Objective, TeacherOutput
from edge_aec.lab.training.optimizer import make_optimizers, schedule
from edge_aec.lab.training.recipe import Recipe, migrate
from edge_aec.lab.training.validation import Validator

LOG_EVERY = 50
# A resumed run may differ in these, as when it moves to another machine.
_FREE_KEYS = ("device", "precision", "workers", "checkpoint_every", "validate_every", "tensorboard")
RecurrentState = tuple[State, State]  # the student's state and the mean teacher's


class Trainer:
    def __init__(self, recipe: Recipe, description: ModelConfig, distil: bool, out: Path) -> None:
        torch.manual_seed(recipe.run.seed)
        self.recipe = recipe
        self.description = description
        self.out = out
        self.step = 0
        student = description.build()
        student.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.objective = Objective(student, description.tree, recipe, distil)
        self.mean_teacher = _fixed_copy(student)
        # The first weights, for the `anchor` loss (self-distillation).
        self.reference_model = _fixed_copy(student) if recipe.loss.anchor else None
        for module in student.backbone() if recipe.run.freeze else ():
            module.requires_grad_(False).eval()
        self.optimizers = make_optimizers(self.objective, recipe.run)
        fresh = student.initial_state(recipe.run.batch), student.initial_state(recipe.views)
        self._recurrent_states: list[RecurrentState] = (
            [fresh] * recipe.run.processes * recipe.run.machines
        )

    def start_from(self, checkpoint: Checkpoint) -> None:
        """Take another run's weights, with a new schedule."""
        for network in filter(
            None, (self.objective.network, self.mean_teacher, self.reference_model)
        ):
            load_pretrained(network, self.description.tree, checkpoint)
        theirs = checkpoint.description
        ours = self.description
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
        recipe = msgspec.convert(migrate(saved.get("recipe", {})), Recipe)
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
        if self.reference_model:
            self.reference_model.load_state_dict(saved["anchor"])
        for optimizer, state in zip(self.optimizers, saved["optimizers"], strict=True):
            optimizer.load_state_dict(state)
        self.step = saved["step"]
        self._recurrent_states = saved["carried"]

    def fit(self, batches: BatchDataset, last_step: int, validator: Validator | None) -> None:
        """Train up to `last_step`, in as many processes as the recipe asks for."""
        self.objective.learns.copy_(torch.from_numpy(batches.learns))
        launch(lambda fabric: self._loop(fabric, batches, last_step, validator), self.recipe.run)

    def _loop(
        self, fabric: Fabric, batches: BatchDataset, last_step: int, validator: Validator | None
    ) -> None:
        run = self.recipe.run
        is_rank_zero = fabric.is_global_zero
        objective, recurrent_state = self._set_up(fabric)
        sample = batches.calibration_features() if is_rank_zero else torch.zeros(0)
        logger = MetricLogger(self.out, self.step, run.tensorboard) if is_rank_zero else None
        hide_bar = None if is_rank_zero else True  # None: unless there is a terminal
        with tqdm(desc="training", total=last_step, initial=self.step, disable=hide_bar) as bar:
            for batch in batches.stream(range(self.step, last_step), fabric.global_rank):
                batch = fabric.to_device(batch)
                terms, recurrent_state = self._score(objective, batch, recurrent_state)
                fabric.backward(self._total(terms, fabric))
                self._update(fabric)
                bar.update()
                done = self.step == last_step
                if logger:
                    logger.add_losses({name: term.item() for name, term in terms.items()})
                    if done or self.step % LOG_EVERY == 0:
                        bar.set_postfix(logger.write_losses(self.step))
                    if validator and (done or self.step % run.validate_every == 0):
                        scores = validator(self.mean_teacher, self.objective.in_bfloat16)
                        logger.write_validation(self.step, scores)
                if done or self.step % run.checkpoint_every == 0:
                    self._save(fabric, sample, recurrent_state)
        if logger:
            logger.close()

    def _set_up(self, fabric: Fabric) -> tuple[nn.Module, RecurrentState]:
        if len({fabric.broadcast(self.step, rank) for rank in range(fabric.world_size)}) > 1:
            raise ConfigError(f"the machines have different checkpoints; share or copy {self.out}")
        self.objective.in_bfloat16 = uses_bfloat16(self.recipe.run)
        objective = fabric.setup_module(self.objective)
        for network in filter(None, (self.mean_teacher, self.reference_model)):
            network.to(fabric.device)
        for optimizer in self.optimizers:  # loading moves its state to where the weights are
            optimizer.load_state_dict(optimizer.state_dict())
        return objective, fabric.to_device(self._recurrent_states[fabric.global_rank])

    def _score(
        self, objective: nn.Module, batch: Batch, recurrent_state: RecurrentState
    ) -> tuple[dict[str, Tensor], RecurrentState]:
        state, teacher_state = (_reset(own, batch.keep) for own in recurrent_state)
        teacher = anchor = None
        bfloat16 = self.objective.in_bfloat16
        if self.recipe.has_mean_teacher:
            out = autocast_forward(self.mean_teacher, batch.view, teacher_state, bfloat16)
            teacher = TeacherOutput.of(self.mean_teacher, out)
            teacher_state = out.state
        if self.reference_model:
            anchor = TeacherOutput.of(
                self.reference_model,
                autocast_forward(self.reference_model, batch.features, state, bfloat16),
            )
        ramp = min(1.0, self.step / max(1e-9, self.recipe.loss.ramp * self.recipe.run.steps)) ** 2
        terms, state = objective(batch, state, teacher, anchor, ramp)
        return terms, (state, teacher_state)

    def _total(self, terms: dict[str, Tensor], fabric: Fabric) -> Tensor:
        """Processes wait for every weight's gradient, also of a branch that no loss reaches."""
        weights = self.objective.parameters() if fabric.world_size > 1 else ()
        return torch.stack([*terms.values(), *(0 * weight.sum() for weight in weights)]).sum()

    def _update(self, fabric: Fabric) -> None:
        run = self.recipe.run
        student = self.objective.network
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

    def _save(self, fabric: Fabric, sample: Tensor, recurrent_state: RecurrentState) -> None:
        own = tuple(tuple(tensor.cpu().clone() for tensor in state) for state in recurrent_state)
        training: dict[str, Any] = {
            "recipe": msgspec.to_builtins(self.recipe),
            "step": self.step,
            "student": self.objective.state_dict(),
            "anchor": self.reference_model and self.reference_model.state_dict(),
            "taught": self._adapted_sounds(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "carried": [fabric.broadcast(own, rank) for rank in range(fabric.world_size)],
        }
        if fabric.is_global_zero:
            checkpoint = Checkpoint(self.description, self.mean_teacher, sample, training)
            checkpoint.save(self.out / FILE_NAME)

    def _adapted_sounds(self) -> list[str]:
        """List the sounds that an anchored run has labels for."""
        tree = self.description.tree
        learns = self.objective.learns.tolist()
        return (
            tree.deepest(dict.fromkeys(compress(tree.labels, learns), 1))
            if self.reference_model
            else []
        )


def _fixed_copy(network: Network) -> Network:
    return copy.deepcopy(network).eval().requires_grad_(False)


def _reset(state: State, keep: Tensor) -> State:
    return tuple(x * keep[: len(x)].view(-1, *[1] * (x.ndim - 1)) for x in state)
