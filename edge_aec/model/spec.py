"""What a model file says about itself. docs/model-format.md describes the format."""

import zlib
from typing import Annotated

import msgspec
from msgspec import Meta

from edge_aec.decoding.patterns import PatternName
from edge_aec.errors import ModelError
from edge_aec.features import FeatureSpec
from edge_aec.ontology import Node
from edge_aec.utils.toml import Settings

MODEL_FORMAT = 1
METADATA_KEY = "edge_aec"
_UNSEALED = "crc32:00000000"

Seconds = Annotated[float, Meta(ge=0, le=3600)]


class Rule(Settings, frozen=True, omit_defaults=True):
    """How the decoder turns one node's scores into events."""

    default: bool = False  # it reports without being asked to
    alone: bool = True  # false for a mere grouping, which starts only with a child
    threshold: Annotated[float, Meta(gt=0, lt=1)] = 0.5
    smoothing: Seconds = 0.15  # the time constant of the running mean that meets the threshold
    pulsed: bool = False  # the mean holds through pauses, which are part of the sound
    # Sounds that it is mistaken for, and the share of their score that counts against it.
    rivals: tuple[tuple[str, Annotated[float, Meta(ge=0, le=1)]], ...] = ()
    shortest: Seconds = 0.16
    gap: Seconds = 0.8  # a shorter pause does not end an event
    pattern: PatternName | None = None  # an alarm timing that starts it too


class ModelSpec(msgspec.Struct, frozen=True, kw_only=True):
    format: int = MODEL_FORMAT
    features: FeatureSpec
    step_features: int  # feature frames in a step
    step_frames: int  # fine frames in a step
    delay_frames: int  # a fine frame describes the audio this many frames before it
    state_shapes: tuple[tuple[int, ...], ...]
    embedding: int = 0  # the size of that output; 0 if the graph has none
    nodes: tuple[Node, ...]
    rules: tuple[Rule, ...]  # one for each node
    tree_credit: str
    licence: str
    sources: tuple[str, ...]
    checksum: str = _UNSEALED

    @property
    def step(self) -> int:
        """Samples in a step."""
        return self.step_features * self.features.hop

    @property
    def frame(self) -> int:
        """Samples in a fine frame."""
        return self.step // self.step_frames


class Version(msgspec.Struct):
    format: int


def write_checksum(content: bytes) -> bytes:
    """Write a file's checksum into the spec that it holds."""
    return content.replace(_UNSEALED.encode(), f"crc32:{zlib.crc32(content):08x}".encode())


def read_spec(metadata: str | None, content: bytes) -> ModelSpec:
    """The spec in `metadata`, checked against the whole file's `content`."""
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
    if write_checksum(content.replace(spec.checksum.encode(), _UNSEALED.encode())) != content:
        raise ModelError("damaged: its checksum is wrong; copy or export it again")
    return spec
