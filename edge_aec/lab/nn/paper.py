"""The papers' network: the tree-ontology encoder, and the mean teacher's options around it.

The convolutions pad no time. They see 53 feature frames and move by 32, so 998 frames give 30
steps, and a stream carries the last 21 frames from call to call.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_aec.lab.nn.heads import HEADS
from edge_aec.lab.nn.layers import ContextGate, prepend_cache, run_lstm
from edge_aec.lab.nn.network import Network, Output, State, Tags, scaled
from edge_aec.lab.nn.recipe import PaperRecipe
from edge_aec.ontology import Tree

_PAST = 21
_MERGED = 4  # without an encoder, this many feature frames are averaged into one


class Branch(nn.Module):
    """The end of the CNN and an LSTM, for each 80 ms or, if `coarse`, each 320 ms."""

    def __init__(self, recipe: PaperRecipe, bins: int, coarse: bool, units: int) -> None:
        super().__init__()
        _, second, third = recipe.filters
        self.pools_late = coarse and recipe.late_pooling
        stride = 2 if coarse and not self.pools_late else 1
        self.stride = stride
        self.multi_resolution = recipe.multi_resolution
        self.pool = nn.Sequential(*_pool(second, (stride, 2), recipe))
        self.last = nn.Sequential(
            nn.Conv2d(second, third, 3, (stride, 2), (0, 1)),
            nn.ReLU(inplace=True),
            nn.BatchNorm2d(third),
            *_context_gate(third, recipe),
        )
        channels = third + 2 * second if recipe.multi_resolution else third
        self.lstm = nn.LSTM(channels * bins // 32, units)

    def sequence(self, shared: Tensor) -> Tensor:
        """What the LSTM reads: (batch, time, features)."""
        layers = [self.last(pooled := self.pool(shared))]
        if self.multi_resolution:
            layers.append(functional.avg_pool2d(pooled[:, :, 3 - self.stride :], (self.stride, 1)))
        if self.pools_late:
            layers = [functional.max_pool2d(layer, (4, 1)) for layer in layers]
        return torch.cat([layer.permute(0, 2, 3, 1).flatten(2) for layer in layers], dim=2)


class PaperCrnn(Network):
    step_frames = 4
    top = ("classifier", "heads")

    def __init__(self, recipe: PaperRecipe, tree: Tree, bins: int) -> None:
        super().__init__(tree)
        first, second, _ = recipe.filters
        self._mean_pooling = recipe.pooling == "mean"
        sizes = {"fine": (False, recipe.fine_units), "coarse": (True, recipe.coarse_units)}
        sizes = {name: x for name, x in sizes.items() if recipe.branches in (name, "both")}
        self.branches = nn.ModuleDict()
        if recipe.encoder:
            self.shared = nn.Sequential(
                nn.Conv2d(1, first, 3, 2, (0, 1)),
                *_pool(first, (2, 2), recipe),
                nn.Conv2d(first, second, 3, 2, (0, 1)),
            )
            self.branches.update({name: Branch(recipe, bins, *x) for name, x in sizes.items()})
        self.classifier = None
        if recipe.classifier or not recipe.encoder:
            inputs = recipe.coarse_units if recipe.encoder else bins
            self.classifier = nn.LSTM(inputs, recipe.coarse_units)
        self.heads = nn.ModuleDict({x: HEADS[recipe.gates](sizes[x][1], tree) for x in sizes})
        self.embedding_size = sum(units for _, units in sizes.values())
        lstms = [module for module in self.modules() if isinstance(module, nn.LSTM)]
        self.state_shapes = [(_PAST, bins), *((1, x.hidden_size) for x in lstms for _ in "hc")]

    def forward(self, features: Tensor, state: State) -> Output:
        x, past = prepend_cache(scaled(features), state[0])
        memories = iter(zip(state[1::2], state[2::2], strict=True))
        next_state = [past]

        def remember(lstm: nn.LSTM, sequence: Tensor) -> Tensor:
            sequence, *memory = run_lstm(lstm, sequence, *next(memories))
            next_state.extend(memory)
            return sequence

        if self.branches:
            shared = self.shared(x.unsqueeze(3).permute(0, 3, 1, 2))
            found = {
                name: remember(branch.lstm, branch.sequence(shared))
                for name, branch in self.branches.items()
                if isinstance(branch, Branch)
            }
        else:
            found = {"coarse": x[:, _PAST:].unflatten(1, (-1, _MERGED)).mean(2)}
        if self.classifier:
            found["coarse"] = remember(self.classifier, found["coarse"])
        steps = features.shape[1] // self.step_features
        by_step = {name: x.unflatten(1, (steps, -1)).mean(2) for name, x in found.items()}
        # A lone branch also stands in for the other.
        coarse = self.heads["coarse"](by_step["coarse"]) if "coarse" in found else None
        if "fine" in found:
            fine = self.heads["fine"](found["fine"])
        elif coarse is not None:
            fine = coarse.unsqueeze(2).expand(-1, -1, self.step_frames, -1).flatten(1, 2)
        if coarse is None:
            coarse = fine.unflatten(1, (steps, -1)).amax(2)
        return Output(fine, coarse, torch.cat([*by_step.values()], dim=2), tuple(next_state))

    def tags(self, out: Output) -> Tags:
        if self._mean_pooling:
            sizes = [next(head.parameters()).shape[1] for head in self.heads.values()]
            means = out.embedding.mean(1).split(sizes, dim=1)
            found = [head(mean) for head, mean in zip(self.heads.values(), means, strict=True)]
        else:
            found = [self._pool(getattr(out, name)) for name in self.heads]
        return Tags(found[0], found[-1])


def _pool(channels: int, size: tuple[int, int], recipe: PaperRecipe) -> list[nn.Module]:
    """The paper rectifies before it pools. The result is the same, and this way is cheaper."""
    layers = [nn.MaxPool2d(size), nn.ReLU(), nn.BatchNorm2d(channels)]
    return layers + _context_gate(channels, recipe)


def _context_gate(channels: int, recipe: PaperRecipe) -> list[nn.Module]:
    gate = ContextGate(channels)  # made even if unused, so that a seed gives the same other weights
    return [gate] if recipe.context_gating else []
