"""What a model was taught, kept at the end of its file. docs/model-format.md has the layout."""

import struct
import zlib

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_aec.decoding.rules import Rule
from edge_aec.errors import ModelError
from edge_aec.features import Floats
from edge_aec.model.spec import ModelSpec, Version
from edge_aec.ontology import Node, Tree

CUSTOM_CLASSES_FORMAT = 2
TRAINED_SPAN = 4  # steps in the window of a trained sound
RULE = Rule(default=True, smoothing=0.05, gap=1.5)
_MAGIC = b"edge-aec lessons"
_FOOTER = struct.Struct(
    f"<II{len(_MAGIC)}s"
)  # the model's length, and the CRC-32 of the custom classes
_FIELD = b"\xc2\x3e"  # an unused protobuf field, so that an ONNX file stays one
_HEADER_BYTES = len(_FIELD) + 5


class Matrix(msgspec.Struct, frozen=True):
    columns: int = 1
    float16: bytes = b""

    @classmethod
    def of(cls, values: Floats) -> "Matrix":
        return cls(values.shape[-1], values.astype("<f2").tobytes())

    def values(self) -> Floats:
        return np.frombuffer(self.float16, "<f2").astype(np.float32).reshape(-1, self.columns)


class BackgroundStats(msgspec.Struct, frozen=True):
    """How everyday sound is spread in the embedding features that one network gives it."""

    mean: Matrix
    whitening: Matrix
    centres: Matrix  # of its clusters, whitened
    probe: Matrix  # the embedding of a fixed signal, by which that network is recognised


class Example(msgspec.Struct, frozen=True):
    name: str
    s16le: bytes  # 16 kHz mono


class CustomClass(msgspec.Struct, frozen=True):
    """A taught sound or, if it has no examples, the counter-examples of a built-in one."""

    label: str
    name: str
    parent: str | None = None
    examples: tuple[Example, ...] = ()
    counter_examples: tuple[Example, ...] = ()
    lowest: float = 0.0  # the threshold that the user's own background calls for
    # The rest is worked out from the above, for one network.
    span: int = 1  # steps in a window
    threshold: float = 1.0  # of a window's similarity to its nearest prototype
    prototypes: Matrix = Matrix()
    # With counter-examples: finer prototypes of both kinds, of which the nearer wins.
    positive_prototypes: Matrix = msgspec.field(default=Matrix(), name="own_moments")
    negative_prototypes: Matrix = msgspec.field(default=Matrix(), name="counter_moments")


class TrainedClass(msgspec.Struct, frozen=True):
    """A logistic regression on windows, which `train` fitted. No audio is kept."""

    label: str
    name: str
    parent: str | None
    weights: Matrix
    bias: float
    rule: Rule | None  # None for a built-in sound, which keeps its rule and takes the higher score


class CustomClasses(msgspec.Struct, frozen=True, kw_only=True):
    format: int = CUSTOM_CLASSES_FORMAT
    background: BackgroundStats
    sounds: tuple[CustomClass, ...]
    on_bundled: bool = False  # the network is a release's, so a later release's may replace it
    trained: tuple[TrainedClass, ...] = ()
    sources: tuple[str, ...] = ()  # of the audio that those were trained on

    def extend(self, spec: ModelSpec) -> ModelSpec:
        """Add a node for each new sound. Its ancestors report too, if only as groupings.

        It takes the place of a built-in sound of its name, which a later release may have added.
        """
        taught = [Node(x.label, x.name, x.parent) for x in self.sounds if x.examples]
        new = [*(Node(x.label, x.name, x.parent) for x in self.trained if x.rule), *taught]
        tree = Tree([*{node.label: node for node in (*spec.nodes, *new)}.values()])
        rules = {node.label: rule for node, rule in zip(spec.nodes, spec.rules, strict=True)}
        for sound in self.trained:
            rules[sound.label] = sound.rule or replace(rules[sound.label], default=True, alone=True)
        rules |= {node.label: RULE for node in taught}
        added = {x.label for x in taught} | {x.label for x in self.trained}
        for label in {step for own in added for step in tree.paths[own]}:
            if not rules[label].default:
                rules[label] = replace(rules[label], default=True, alone=False)
        sources = (*spec.sources, *(x for x in self.sources if x not in spec.sources))
        ordered = tuple(rules[label] for label in tree.labels)
        return replace(spec, nodes=tree.nodes, rules=ordered, sources=sources)


def attach(model: bytes, classes: CustomClasses) -> bytes:
    if not (classes.sounds or classes.trained):
        return model
    body = msgspec.msgpack.encode(classes)
    body += _FOOTER.pack(len(model), zlib.crc32(body), _MAGIC)
    return model + _FIELD + _varint(len(body)) + body


def _varint(number: int) -> bytes:
    """Encode a number as a protobuf varint of exactly five bytes."""
    *leading, last = ((number >> (7 * place)) & 0x7F for place in range(5))
    return bytes([*(group | 0x80 for group in leading), last])


def detach(content: bytes) -> tuple[bytes, CustomClasses | None]:
    """Split a file into the model as it was exported and its custom classes."""
    if len(content) < _FOOTER.size or not content.endswith(_MAGIC):
        return content, None
    length, checksum, _ = _FOOTER.unpack(content[-_FOOTER.size :])
    body = memoryview(content)[length + _HEADER_BYTES : -_FOOTER.size]
    try:
        if zlib.crc32(body) != checksum:
            raise msgspec.DecodeError("wrong checksum")
        if msgspec.msgpack.decode(body, type=Version).format > CUSTOM_CLASSES_FORMAT:
            raise ModelError("a newer release taught it; upgrade edge-aec")
        return content[:length], msgspec.msgpack.decode(body, type=CustomClasses)
    except msgspec.DecodeError as error:
        raise ModelError(f"its taught sounds are damaged ({error}); copy it again") from error
