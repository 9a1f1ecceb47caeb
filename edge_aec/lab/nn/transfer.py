"""Starts a network from another's weights, also if the tree or the top layers differ."""

import torch

from edge_aec.errors import ConfigError
from edge_aec.lab.nn.checkpoint import Checkpoint
from edge_aec.lab.nn.heads import Head
from edge_aec.lab.nn.network import Network
from edge_aec.ontology import Tree

_SHUT = 5.0  # a new node's gate starts at 0.7%


@torch.no_grad()
def load_pretrained(network: Network, tree: Tree, checkpoint: Checkpoint) -> None:
    """Copy the weights of the same backbone, and the gate of each node that both trees have."""
    ours = network.state_dict()
    theirs = checkpoint.network.state_dict()
    their_labels = checkpoint.description.tree.labels
    rows = [i for i, label in enumerate(tree.labels) if label in their_labels]
    their_rows = [their_labels.index(tree.labels[i]) for i in rows]
    heads = tuple(f"{name}." for name, x in network.named_modules() if isinstance(x, Head))
    for name, weight in ours.items():
        given = theirs.get(name)
        if given is not None and name.startswith(heads) and given.shape[1:] == weight.shape[1:]:
            if ".closed." in name:
                weight.fill_(_SHUT if name.endswith("bias") else 0)
            weight[rows] = given[their_rows]
        elif given is not None and given.shape == weight.shape:
            weight.copy_(given)
        elif name.partition(".")[0] not in network.top:
            raise ConfigError("--init has another network; use the [network] table that made it")
