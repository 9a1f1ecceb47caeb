import pytest
import torch

from edge_aec.lab.nn.crnn import Crnn
from edge_aec.lab.nn.heads import TreeHead
from edge_aec.lab.nn.recipe import NetworkRecipe
from edge_aec.ontology import Node, Tree

TREE = Tree([Node("dog"), Node("bark", parent="dog"), Node("howl", parent="dog")])


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    return Crnn(NetworkRecipe(), TREE, 64).eval()


def test_steps_one_by_one_equal_the_whole(network):
    features = 4 * torch.randn(2, 160, 64) - 10
    whole, state, parts = network(features, network.initial_state(2)), network.initial_state(2), []
    for part in features.split([16, 48, 16, 80], dim=1):
        parts.append(network(part, state))
        state = parts[-1].state
    assert whole.fine.shape == (2, 20, 3)
    torch.testing.assert_close(torch.cat([part.fine for part in parts], 1), whole.fine)
    torch.testing.assert_close(torch.cat([part.coarse for part in parts], 1), whole.coarse)


def test_a_step_hears_every_bin_and_frame_up_to_its_end_and_none_after(network):
    features = torch.randn(4, 48, 64, requires_grad=True)
    network(features, network.initial_state(4)).fine[:, 2:4].sum().backward()
    assert (features.grad[:, :32].abs().sum(0) > 0).all()
    assert (features.grad[:, 32:] == 0).all()


@pytest.mark.parametrize(
    ("closed", "expected"),
    [((0, 0, 30), (0.5, 0.25, 0)), ((-30, -30, -30), (1, 1, 1)), ((30, -30, -30), (0, 0, 0))],
    ids=["parent only", "siblings overlap", "silence"],
)
def test_tree_head(closed, expected):
    head = TreeHead(1, TREE)
    head.closed.bias.data = torch.tensor(closed, dtype=torch.float32)
    assert head(torch.zeros(1)).exp().tolist() == pytest.approx(expected, abs=1e-6)
