"""The checkpoint file: a network with its tree, and what training needs to go on."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import torch

from edge_aec.errors import ModelError
from edge_aec.features import FeatureSpec
from edge_aec.lab.nn.crnn import Crnn
from edge_aec.lab.nn.network import Network
from edge_aec.lab.nn.paper import PaperCrnn
from edge_aec.lab.nn.recipe import NetworkRecipe
from edge_aec.ontology import ASSETS, Node, Tree
from edge_aec.utils.files import write_whole

CHECKPOINT_FORMAT = 2
BUNDLED = "bundled"  # stands for the bundled model's float weights wherever a path does
BUNDLED_WEIGHTS = ASSETS / "home.pt"
FILE_NAME = "checkpoint.pt"


class ModelConfig(msgspec.Struct, frozen=True):
    network: NetworkRecipe
    features: FeatureSpec
    nodes: tuple[Node, ...]
    tree_credit: str
    sources: tuple[str, ...]  # of the training audio
    inherited: tuple[str, ...] = ()  # the sources of the weights that the run started from
    from_bundled: bool = False  # those weights are the bundled model's, or descend from them

    @property
    def tree(self) -> Tree:
        return Tree(self.nodes, self.tree_credit)

    def following(self, other: "ModelConfig", resumed: bool) -> "ModelConfig":
        """Inherit the sources of the run that this one starts from, or resumes."""
        inherited = tuple(sorted({*other.inherited, *(() if resumed else other.sources)}))
        return msgspec.structs.replace(self, inherited=inherited, from_bundled=other.from_bundled)

    def build(self) -> Network:
        if self.network.paper:
            return PaperCrnn(self.network.paper, self.tree, self.features.bins)
        return Crnn(self.network, self.tree, self.features.bins)


@dataclass(frozen=True)
class Checkpoint:
    description: ModelConfig
    network: Network  # the averaged weights, in evaluation mode
    scenes: torch.Tensor  # features of some training scenes, to calibrate and check an export
    training: dict[str, Any]

    def save(self, path: Path) -> None:
        """Write the file. An interrupted save leaves the last checkpoint whole."""
        content = {
            "format": CHECKPOINT_FORMAT,
            "description": msgspec.to_builtins(self.description),
            "weights": self.network.state_dict(),
            "scenes": self.scenes,
            "training": self.training,
        }
        torch.save(content, buffer := io.BytesIO())
        write_whole(path, buffer.getvalue())

    @classmethod
    def load(cls, path: str | Path) -> "Checkpoint":
        """Read the file at `path`, the folder that `train` wrote, or "bundled"."""
        path = BUNDLED_WEIGHTS if path == BUNDLED else Path(path)
        path = path / FILE_NAME if path.is_dir() else path
        if not path.is_file():
            raise ModelError(f"{path}: no such checkpoint; give the --out folder of a training run")
        damaged = ModelError(f"{path}: damaged, or not an edge-aec checkpoint; copy it again")
        try:
            content = torch.load(path, "cpu", weights_only=True)
            if content["format"] <= CHECKPOINT_FORMAT:
                description = msgspec.convert(content["description"], ModelConfig)
                network = description.build()
                network.load_state_dict(content["weights"])
                return cls(description, network.eval(), content["scenes"], content["training"])
        except Exception as error:  # unpickling raises whatever the bytes lead it to
            raise damaged from error
        raise ModelError(f"{path}: a newer release wrote this checkpoint; upgrade edge-aec")
