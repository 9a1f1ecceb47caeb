"""A training recipe, as read from TOML. docs/recipes.md lists every key."""

import math
import os
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from edge_aec.errors import ConfigError
from edge_aec.lab.data.recipe import (
    AugmentRecipe,
    ClipRecipe,
    Count,
    DataRecipe,
    SceneRecipe,
    Share,
)
from edge_aec.lab.nn.checkpoint import BUNDLED
from edge_aec.lab.nn.recipe import NetworkRecipe, PaperRecipe
from edge_aec.ontology import Node
from edge_aec.utils.toml import Settings, convert, load_toml, merge_tables

Weight = Annotated[float, Meta(ge=0)]
Positive = Annotated[float, Meta(gt=0)]


class LossRecipe(Settings, frozen=True):
    fine: Weight = 1.0
    coarse: Weight = 1.0
    tags: Weight = 0.0
    path: Weight = 0.0
    focus: Weight = 2.5  # a focus sound counts this many times another
    consistency: Weight = 0.5
    path_consistency: Weight = 0.0
    consistency_share: Share = 0.125  # of each batch; its second view costs a forward pass
    ramp: Share = 0.5  # of the run; early on, agreeing that all is off is trivial
    apc: Weight = 0.0
    simclr: Weight = 0.0
    temperature: Positive = 0.1
    anchor: Weight = 0.0
    anchor_labelled: Share = 0.1  # of that weight, for the sounds that the data has labels for
    teacher_classes: Weight = 1.0
    teacher_embedding: Weight = 20.0


class RunRecipe(Settings, frozen=True):
    steps: Count = 10_000
    batch: Count = 16  # scenes in each process
    processes: Count = 1  # on each machine
    machines: Count = 1
    device: Literal["cpu", "gpu"] = "cpu"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    workers: Annotated[int, Meta(ge=0)] = 0  # processes that mix batches for each trainer
    optimizer: Literal["muon", "adam"] = "muon"
    learning_rate: Weight = 5e-3
    weight_decay: Weight = 0.06
    gradient_limit: Positive = 20.0
    freeze: bool = False  # only the layers after the backbone learn
    average: Share = 0.997  # the decay of the mean teacher, whose weights are exported
    reset: Share = 0.2  # the chance that a scene starts from an empty state
    checkpoint_every: Count = 250
    validate_every: Count = 1000
    tensorboard: bool = False
    seed: Annotated[int, Meta(ge=0)] = 0


class Recipe(Settings, frozen=True):
    format: int = 1
    tree: str | None = None  # relative to the recipe; by default the household tree
    nodes: dict[str, Node] = {}  # added to the tree
    init: str | None = None  # "bundled", or a checkpoint relative to the recipe
    data: DataRecipe = DataRecipe()
    scenes: SceneRecipe = SceneRecipe()
    clips: ClipRecipe | None = None
    augment: AugmentRecipe = AugmentRecipe()
    network: NetworkRecipe = NetworkRecipe()
    loss: LossRecipe = LossRecipe()
    run: RunRecipe = RunRecipe()

    def __post_init__(self) -> None:
        loss = self.loss
        augment = self.augment
        softmax = (self.network.paper or PaperRecipe(gates="sigmoid")).gates != "sigmoid"
        timed = loss.fine or loss.coarse or loss.consistency
        others = loss.tags or loss.path or loss.path_consistency or loss.apc or loss.simclr
        mistakes = {
            "every loss weighs 0": not (timed or others),
            "`shift` and `time_masks` need `fine`, `coarse` and `consistency` at 0": (
                timed and (augment.shift or augment.time_masks)
            ),
            "`mixup` needs `path`, `path_consistency` and `simclr` at 0": (
                augment.mixup != "off" and (loss.path or loss.path_consistency or loss.simclr)
            ),
            '`path_consistency` needs `gates = "softmax"`': loss.path_consistency and not softmax,
            "`synthesized` sounds are for scenes, not [clips]": self.clips
            and self.data.synthesized,
        }
        for mistake, made in mistakes.items():
            if made:
                raise ValueError(mistake)

    @property
    def views(self) -> int:
        """How many rows at the start of each batch get a second view."""
        if self.loss.simclr or self.augment.mixup != "off":
            return self.run.batch
        wanted = self.loss.consistency or self.loss.path_consistency
        return math.ceil(self.loss.consistency_share * self.run.batch) if wanted else 0

    @property
    def has_mean_teacher(self) -> bool:
        """Whether the averaged network labels the second views."""
        teaches = self.loss.consistency or self.augment.mixup in ("separate", "together")
        return bool(teaches and self.views)


def read_recipe(path: Path, changes: Sequence[str] = ()) -> Recipe:
    """Read a recipe and those that it extends, then apply `changes` such as `run.seed=1`."""
    document = reduce(merge_tables, map(_parse, changes), _inherited(path, ()))
    return convert(migrate(document), Recipe, f"{path} with --set" if changes else path)


def migrate(document: dict[str, Any]) -> dict[str, Any]:
    """Translate the keys that gave the number of speeds at which each clip was cached."""
    data = document.get("data")
    if not isinstance(data, dict):
        return document
    kept = {key: x for key, x in data.items() if key not in ("takes", "takes_per_focus_label")}
    implied = {"scenes": {"speed": 0}} if data.get("takes") == 1 else {}
    return merge_tables(implied, document | {"data": kept})


def _inherited(path: Path, heirs: tuple[Path, ...]) -> dict[str, Any]:
    document = load_toml(path)
    if (base := document.pop("extends", None)) is None:
        return document
    if not isinstance(base, str) or path.resolve() in heirs:
        raise ConfigError(f"{path}: `extends` must name another recipe, without a loop; correct it")
    inherited = _inherited(path.parent / base, (*heirs, path.resolve()))
    for key in ("tree", "init"):
        if isinstance(value := inherited.get(key), str) and value != BUNDLED:
            inherited[key] = os.path.join(os.path.dirname(base), value)
    return merge_tables(inherited, document)


def _parse(change: str) -> dict[str, Any]:
    """A value that is not TOML is text: the shell takes the quotes off `run.device="gpu"`."""
    key, equals, value = change.partition("=")
    for attempt in (change, f"{key}='{value}'"):
        with suppress(tomllib.TOMLDecodeError):
            if equals:
                return tomllib.loads(attempt)
    raise ConfigError(f"cannot read --set {change}; write it as run.seed=1")
