import itertools

import numpy as np
import pytest
import torch

from edge_aec.lab.data.augment import augment
from edge_aec.lab.data.recipe import AugmentRecipe
from edge_aec.lab.datasets.audioset_tree import accurate_ids, prune, single_parent_tree
from edge_aec.lab.nn.heads import FlatHead, SoftmaxTreeHead
from edge_aec.lab.nn.layers import ContextGate
from edge_aec.lab.nn.network import Network
from edge_aec.lab.nn.paper import PaperCrnn
from edge_aec.lab.nn.recipe import PaperRecipe
from edge_aec.lab.training.mixup import mixup_pairs
from edge_aec.ontology import Node, Tree

TREE = Tree([Node("dog"), Node("bark", parent="dog"), Node("howl", parent="dog"), Node("cat")])
VARIANTS = [
    *(
        PaperRecipe(branches=branches, context_gating=more, multi_resolution=more, gates="sigmoid")
        for branches, more in itertools.product(["coarse", "fine", "both"], [False, True])
    ),
    PaperRecipe(branches="both", late_pooling=True, multi_resolution=True),
    PaperRecipe(classifier=True),
    PaperRecipe(encoder=False),
]


def test_the_encoder_has_the_papers_shapes_and_size():
    network = PaperCrnn(PaperRecipe(), TREE, 64)
    branch = network.branches["coarse"]
    sequence = branch.sequence(network.shared(torch.zeros(2, 1, 998, 64)))
    assert sequence.shape == (2, 30, 192)
    assert (branch.lstm.input_size, branch.lstm.hidden_size) == (192, 128)
    assert sum(x.numel() for part in network.backbone() for x in part.parameters()) == 217_424


@pytest.mark.parametrize("recipe", VARIANTS)
def test_every_variant_streams_and_hears_every_bin_but_not_the_future(recipe):
    torch.manual_seed(0)
    network = PaperCrnn(recipe, TREE, 64).eval()
    features = (4 * torch.randn(8, 128, 64) - 10).requires_grad_()
    whole, state, parts = network(features, network.initial_state(8)), network.initial_state(8), []
    for part in features.split([32, 64, 32], dim=1):
        parts.append(network(part, state))
        state = parts[-1].state
    assert (whole.fine.shape, whole.coarse.shape) == ((8, 16, 4), (8, 4, 4))
    torch.testing.assert_close(torch.cat([part.fine for part in parts], 1), whole.fine)
    torch.testing.assert_close(torch.cat([part.coarse for part in parts], 1), whole.coarse)
    (whole.fine[:, :8].sum() + whole.coarse[:, :2].sum()).backward()
    assert features.grad[:, :64].abs().sum((0, 1)).all()
    assert not features.grad[:, 64:].any()


def scores(head, odds):
    weight, bias = head.parameters()
    with torch.no_grad():
        weight.zero_()
        bias.copy_(torch.tensor(odds).log())
    return head(torch.ones(1, 2)).exp()[0].tolist()


def test_softmax_gates_multiply_along_the_path():
    assert scores(SoftmaxTreeHead(2, TREE), [3.0, 1, 4, 1]) == pytest.approx(
        [0.75, 0.15, 0.6, 0.25]
    )


def test_a_flat_softmax_ignores_inner_nodes():
    assert scores(FlatHead(2, TREE), [99.0, 1, 4, 5]) == pytest.approx([0.5, 0.1, 0.4, 0.5])


def test_a_context_gate_scales_its_input():
    gate = ContextGate(1)
    torch.nn.init.ones_(gate.gate.weight)
    torch.nn.init.constant_(gate.gate.bias, -2)
    assert gate(torch.full((1, 1, 1, 1), 2.0)).item() == 1


def test_pooling_keeps_a_parent_at_or_above_its_child():
    frames = torch.tensor([[[0.9, 0.9, 0.1, 0.5], [0.4, 1e-6, 0.1, 0.5]]]).log()
    assert Network(TREE)._pool(frames).exp()[0].tolist() == pytest.approx(
        [0.9, 0.9, 0.1, 0.5], 1e-4
    )


def test_each_augmentation_keeps_to_its_limit():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 64)).astype(np.float32)

    def changes(**settings):
        return [augment(rng, features, AugmentRecipe(**settings)) - features for _ in range(100)]

    assert 0.045 < max(x.std() for x in changes(noise=0.05)) < 0.051
    assert max(x.any(axis=0).sum() for x in changes(frequency_mask=10)) == 10
    assert 80 < max(x.any(axis=1).sum() for x in changes(time_masks=(50, 50))) <= 100
    places = [np.abs(x + features - features[0]).sum(axis=1).argmin() for x in changes(shift=0.1)]
    assert 25 < max(min(place, 300 - place) for place in places) <= 30


@pytest.mark.parametrize(
    ("mode", "unlabelled_mix", "kinds_mix"),
    [("labelled", False, False), ("separate", True, False), ("together", True, True)],
)
def test_who_is_mixed_up_with_whom(mode, unlabelled_mix, kinds_mix):
    labelled = np.arange(40) >= 20
    partner, share = mixup_pairs(np.random.default_rng(0), labelled, AugmentRecipe(mixup=mode))
    assert (share[labelled] < 1).any()
    assert (share[~labelled] < 1).any() == unlabelled_mix
    assert (labelled[partner] != labelled).any() == kinds_mix


def test_pruning_the_audioset_ontology(shared):
    whole = single_parent_tree(shared / "audioset/ontology.json")
    assert len(whole) == 632 - 49
    assert "doorbell" not in whole.labels
    tree = prune(whole, accurate_ids(shared / "audioset/qa_true_counts.csv", whole, inclusive=True))
    assert (tree.leaves.sum(), len(tree)) == (128, 205)
