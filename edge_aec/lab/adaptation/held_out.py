"""What the decoder makes of takes that the classifiers never heard."""

from collections.abc import Sequence

import msgspec
import numpy as np

from edge_aec.decoding.decoder import Decoder
from edge_aec.decoding.rules import Role, Rule, compile_rules
from edge_aec.features import Floats, Geometry
from edge_aec.lab.adaptation.classifiers import EmbeddedTake
from edge_aec.lab.adaptation.logistic import sigmoid
from edge_aec.lab.evaluation.frame_scores import FrameScores, decode
from edge_aec.ontology import Node, Tree


class HeldOutScore(msgspec.Struct):
    threshold: float
    takes: int
    found: int
    other_takes: int
    mistaken: int  # of those, the takes in which it was reported


def score_held_out(
    geometry: Geometry,
    rules: Sequence[Rule],
    examples: Sequence[EmbeddedTake],
    logits: Sequence[Floats],
) -> list[HeldOutScore]:
    """Decode each example's logits, and count for each sound what is found."""
    tree = Tree([Node(str(place)) for place in range(len(rules))])
    alone = [msgspec.structs.replace(rule, rivals=(), maskers=()) for rule in rules]
    thresholds = [rule.threshold for rule in rules]
    decoder = Decoder(compile_rules(tree, geometry, alone, [Role.ON] * len(rules), thresholds))
    scores = [
        FrameScores(x[:, None].repeat(geometry.step_frames, 1), x, [], len(x) * geometry.step)
        for x in map(sigmoid, logits)
    ]
    reported = np.array([tree.mask(x.label for x in own) for own in decode(decoder, scores)])
    positive = np.array([x.positive for x in examples])
    negative = np.array([x.negative for x in examples])
    counts = np.sum([positive, positive & reported, negative, negative & reported], axis=1)
    return [HeldOutScore(x, *own) for x, own in zip(thresholds, counts.T.tolist(), strict=True)]
