"""What a model file says about itself. docs/model-format.md describes the format."""

import zlib

import msgspec

from edge_aec.decoding.rules import Rule
from edge_aec.errors import ModelError
from edge_aec.features import FeatureSpec, Geometry
from edge_aec.ontology import Node

MODEL_FORMAT = 2
METADATA_KEY = "edge_aec"
_NO_CHECKSUM = "crc32:00000000"


class ModelSpec(msgspec.Struct, frozen=True, kw_only=True):
    format: int = MODEL_FORMAT
    features: FeatureSpec
    step_features: int  # `Geometry` explains these three
    step_frames: int
    delay_frames: int
    state_shapes: tuple[tuple[int, ...], ...]
    embedding: int = 0  # the size of that output; 0 if the graph has none
    nodes: tuple[Node, ...]
    rules: tuple[Rule, ...]  # one for each node
    tree_credit: str
    licence: str
    sources: tuple[str, ...]
    checksum: str = _NO_CHECKSUM

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.features, self.step_features, self.step_frames, self.delay_frames)


class Version(msgspec.Struct):
    format: int


def write_checksum(content: bytes) -> bytes:
    """Write a file's checksum into the spec that it holds."""
    return content.replace(_NO_CHECKSUM.encode(), f"crc32:{zlib.crc32(content):08x}".encode())


def read_spec(metadata: str | None, content: bytes) -> ModelSpec:
    """Return the spec in `metadata`, checked against the whole file's `content`."""
    if metadata is None:
        raise ModelError("not an edge-aec model; make one with `edge-aec export`")
    try:
        version = msgspec.json.decode(metadata, type=Version).format
        if version > MODEL_FORMAT:
            raise ModelError(f"model format {version} is newer than this release; upgrade edge-aec")
        spec = msgspec.json.decode(metadata, type=ModelSpec)
    except msgspec.DecodeError as error:
        raise ModelError(f"damaged description ({error}); copy or export it again") from error
    # A card that flips a bit in the weights would otherwise give wrong scores and no error.
    if write_checksum(content.replace(spec.checksum.encode(), _NO_CHECKSUM.encode())) != content:
        raise ModelError("damaged: its checksum is wrong; copy or export it again")
    return spec
