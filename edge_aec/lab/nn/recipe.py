"""The `[network]` table of a training recipe."""

from typing import Annotated, Literal

from msgspec import Meta

from edge_aec.utils.toml import Settings

Size = Annotated[int, Meta(ge=1, le=4096)]
Gates = Literal["sigmoid", "softmax", "flat"]


class PaperRecipe(Settings, frozen=True):
    """By default, the encoder and the tree of the tree-ontology paper."""

    filters: tuple[Size, Size, Size] = (24, 48, 96)
    coarse_units: Size = 128
    fine_units: Size = 64
    branches: Literal["coarse", "fine", "both"] = "coarse"
    late_pooling: bool = False  # the coarse branch pools after its convolution, not before
    context_gating: bool = False
    multi_resolution: bool = False
    gates: Gates = "softmax"
    pooling: Literal["mean", "linear_softmax"] = "mean"
    classifier: bool = False  # one more LSTM, between the coarse branch and its head
    encoder: bool = True  # false gives that LSTM the features themselves

    def __post_init__(self) -> None:
        if (self.classifier or not self.encoder) and self.branches != "coarse":
            raise ValueError('`classifier` and `encoder = false` need `branches = "coarse"`')


class NetworkRecipe(Settings, frozen=True):
    channels: tuple[Size, Size, Size, Size] = (16, 32, 64, 96)
    frame_width: Size = 128
    step_width: Size = 208
    dilations: tuple[Size, ...] = (1, 2)
    recurrent: Size = 112
    branch_width: Size = 160
    paper: PaperRecipe | None = None  # the papers' network instead of the one above
