"""The causal CRNN: one backbone, a fine branch for detection and a coarse one for tagging."""

from typing import Annotated, NamedTuple

import torch
from msgspec import Meta
from torch import Tensor, nn

from edge_aec.nn.layers import Dense, TemporalBlock, TreeHead, convolution, with_past
from edge_aec.ontology import Tree
from edge_aec.settings import Settings

Size = Annotated[int, Meta(ge=1, le=4096)]
State = tuple[Tensor, ...]
STEP_FEATURES = 16  # feature frames in a step: 160 ms
STEP_FRAMES = 2  # fine frames in a step
DELAY_FRAMES = 1  # a causal model cannot name a sound in its first frame, so targets come late
COARSE_STEPS = 6  # the coarse branch tags this many steps: the last 0.96 s


class NetworkRecipe(Settings, frozen=True):
    channels: tuple[Size, Size, Size, Size] = (16, 32, 64, 96)
    frame_width: Size = 128
    step_width: Size = 208
    dilations: tuple[Size, ...] = (1, 2)
    recurrent: Size = 112
    branch_width: Size = 160


class Output(NamedTuple):
    fine: Tensor  # (batch, frames, nodes) log probabilities
    coarse: Tensor  # (batch, steps, nodes) log probabilities
    embedding: Tensor  # (batch, steps, embedding)
    state: State


class Crnn(nn.Module):
    """Takes whole steps of features. Any cutting into calls gives the same output."""

    def __init__(self, recipe: NetworkRecipe, tree: Tree, bins: int) -> None:
        super().__init__()
        first, second, third, fourth = recipe.channels
        frame, step, branch = recipe.frame_width, recipe.step_width, recipe.branch_width
        self.embedding_size = step + recipe.recurrent
        # Together these see 16 feature frames and move by 8, so one state serves all three.
        self.stem = nn.Sequential(
            convolution(1, first, (4, 4), (2, 2)),
            convolution(first, second, (3, 3), (2, 2)),
            convolution(second, third, (3, 3), (2, 2)),
        )
        self.texture = convolution(third, third, (3, 3))
        self.narrow = convolution(third, fourth, (1, 3), (1, 2))
        self.frames = Dense(fourth * bins // 16, frame)
        self.steps = Dense(STEP_FRAMES * frame, step)
        blocks = [TemporalBlock(step, dilation) for dilation in recipe.dilations]
        self.blocks = nn.ModuleList(blocks)
        self.lstm = nn.LSTM(step, recipe.recurrent)
        self.fine_detail = nn.Linear(frame, branch, bias=False)
        self.fine_context = nn.Linear(self.embedding_size, branch)
        self.fine = TreeHead(branch, tree)
        self.coarse = nn.Sequential(
            nn.Linear(self.embedding_size, branch), nn.ReLU(), TreeHead(branch, tree)
        )
        self._pasts = [(8, bins), (2, bins // 8, third), *((2 * d, step) for d in recipe.dilations)]

    def initial_state(self, batch: int) -> State:
        """Zeros. The first axis of every tensor is the batch."""
        shapes = [*self._pasts, *[(1, self.lstm.hidden_size)] * 2]
        return tuple(torch.zeros(batch, *shape) for shape in shapes)

    def forward(self, features: Tensor, state: State) -> Output:
        """`features` is (batch, steps * STEP_FEATURES, bins)."""
        stem_past, texture_past, *pasts, hidden, cell = state
        x, stem_past = with_past(features * 0.2 + 2, stem_past)
        # States keep their channels last, as the int8 kernels do, so export has nothing to move.
        x = self.stem(x.unsqueeze(3).permute(0, 3, 1, 2))
        joined, texture_past = with_past(x.permute(0, 2, 3, 1), texture_past)
        x = self.narrow(x + self.texture(joined.permute(0, 3, 1, 2)))
        frames = self.frames(x.permute(0, 2, 3, 1).flatten(2)).relu()
        frames = frames.unflatten(1, (-1, STEP_FRAMES))
        x = self.steps(frames.flatten(2))
        for i, block in enumerate(self.blocks):
            x, pasts[i] = block(x, pasts[i])
        memory, (hidden, cell) = self.lstm(
            x.transpose(0, 1), (hidden.transpose(0, 1), cell.transpose(0, 1))
        )
        embedding = torch.cat([x, memory.transpose(0, 1)], dim=2)
        # Each frame joins its own detail to what the backbone knows at the end of its step.
        mixed = self.fine_detail(frames) + self.fine_context(embedding).unsqueeze(2)
        fine = self.fine(mixed.flatten(1, 2).relu())
        state = (stem_past, texture_past, *pasts, hidden.transpose(0, 1), cell.transpose(0, 1))
        return Output(fine, self.coarse(embedding), embedding, state)
