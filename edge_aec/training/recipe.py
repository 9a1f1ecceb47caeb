"""A training recipe, as read from TOML. docs/training.md lists every key."""

from typing import Annotated

from msgspec import Meta

from edge_aec.data.recipe import Count, DataRecipe, SceneRecipe, Share
from edge_aec.nn.crnn import NetworkRecipe
from edge_aec.settings import Settings

Weight = Annotated[float, Meta(ge=0)]


class LossRecipe(Settings, frozen=True):
    fine: Weight = 1.0
    coarse: Weight = 1.0
    focus: Weight = 2.5  # a focus sound counts this many times another
    consistency: Weight = 0.5
    consistency_share: Share = 0.125  # of each batch; its second view costs a forward pass
    teacher_classes: Weight = 1.0
    teacher_embedding: Weight = 20.0


class RunRecipe(Settings, frozen=True):
    steps: Count = 10_000
    batch: Count = 16  # scenes in each process
    processes: Count = 1
    learning_rate: Weight = 5e-3
    weight_decay: Weight = 0.06
    average: Share = 0.997  # the decay of the mean teacher, whose weights are exported
    reset: Share = 0.2  # the chance that a scene starts from an empty state
    checkpoint_every: Count = 250
    seed: Annotated[int, Meta(ge=0)] = 0


class Recipe(Settings, frozen=True):
    format: int = 1
    tree: str | None = None  # relative to the recipe; by default the household tree
    data: DataRecipe = DataRecipe()
    scenes: SceneRecipe = SceneRecipe()
    network: NetworkRecipe = NetworkRecipe()
    loss: LossRecipe = LossRecipe()
    run: RunRecipe = RunRecipe()
