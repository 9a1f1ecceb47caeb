"""The causal CRNN: one backbone, a fine branch for detection and a coarse one for tagging."""

import torch
from torch import Tensor, nn

from edge_aec.lab.nn.heads import TreeHead
from edge_aec.lab.nn.layers import Dense, TemporalBlock, convolution, prepend_cache, run_lstm
from edge_aec.lab.nn.network import Network, Output, State, scaled
from edge_aec.lab.nn.recipe import NetworkRecipe
from edge_aec.ontology import Tree


class Crnn(Network):
    step_frames = 2  # 160 ms
    top = ("fine_detail", "fine_context", "fine", "coarse")

    def __init__(self, recipe: NetworkRecipe, tree: Tree, bins: int) -> None:
        super().__init__(tree)
        first, second, third, fourth = recipe.channels
        frame = recipe.frame_width
        step = recipe.step_width
        branch = recipe.branch_width
        self.embedding_size = step + recipe.recurrent
        # Together these see 16 feature frames and move by 8, so one state serves all three.
        self.stem = nn.Sequential(
            convolution(1, first, (4, 4), (2, 2)),
            convolution(first, second, (3, 3), (2, 2)),
            convolution(second, third, (3, 3), (2, 2)),
        )
        # A residual convolution, then one that halves the bands. Stored weights have these names.
        self.texture = convolution(third, third, (3, 3))
        self.narrow = convolution(third, fourth, (1, 3), (1, 2))
        self.frames = Dense(fourth * bins // 16, frame)
        self.steps = Dense(self.step_frames * frame, step)
        blocks = [TemporalBlock(step, dilation) for dilation in recipe.dilations]
        self.blocks = nn.ModuleList(blocks)
        self.lstm = nn.LSTM(step, recipe.recurrent)
        self.fine_detail = nn.Linear(frame, branch, bias=False)
        self.fine_context = nn.Linear(self.embedding_size, branch)
        self.fine = TreeHead(branch, tree)
        self.coarse = nn.Sequential(
            nn.Linear(self.embedding_size, branch), nn.ReLU(), TreeHead(branch, tree)
        )
        pasts = [(8, bins), (2, bins // 8, third), *((2 * d, step) for d in recipe.dilations)]
        self.state_shapes = [*pasts, *[(1, recipe.recurrent)] * 2]

    def forward(self, features: Tensor, state: State) -> Output:
        """`features` is (batch, steps * step_features, bins)."""
        stem_past, texture_past, *pasts, hidden, cell = state
        x, stem_past = prepend_cache(scaled(features), stem_past)
        # States keep their channels last, as the int8 kernels do, so export has nothing to move.
        x = self.stem(x.unsqueeze(3).permute(0, 3, 1, 2))
        joined, texture_past = prepend_cache(x.permute(0, 2, 3, 1), texture_past)
        x = self.narrow(x + self.texture(joined.permute(0, 3, 1, 2)))
        frames = self.frames(x.permute(0, 2, 3, 1).flatten(2)).relu()
        frames = frames.unflatten(1, (-1, self.step_frames))
        x = self.steps(frames.flatten(2))
        for i, block in enumerate(self.blocks):
            x, pasts[i] = block(x, pasts[i])
        memory, hidden, cell = run_lstm(self.lstm, x, hidden, cell)
        embedding = torch.cat([x, memory], dim=2)
        # Each frame joins its own detail to what the backbone knows at the end of its step.
        mixed = self.fine_detail(frames) + self.fine_context(embedding).unsqueeze(2)
        fine = self.fine(mixed.flatten(1, 2).relu())
        state = (stem_past, texture_past, *pasts, hidden, cell)
        return Output(fine, self.coarse(embedding), embedding, state)
