"""From labelled clips to a run that adds their sounds to the bundled model."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge_aec.decoding.rules import Rule
from edge_aec.errors import ConfigError
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.fewshot.background import background_for
from edge_aec.fewshot.enrolment import FEWEST_EXAMPLES, MOST_SOUNDS
from edge_aec.fewshot.format import CustomClasses, Matrix, TrainedClass
from edge_aec.lab.adaptation import classifiers, stored
from edge_aec.lab.adaptation.classifiers import EmbeddedTake, Fitted
from edge_aec.lab.adaptation.held_out import HeldOutScore, score_held_out
from edge_aec.lab.adaptation.negatives import read_negatives
from edge_aec.lab.adaptation.sounds import extend_tree, without_alarms
from edge_aec.lab.adaptation.takes import TakeReader
from edge_aec.lab.adaptation.thresholds import choose_threshold, logit, peak
from edge_aec.lab.adaptation.windows import Embedder
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.lab.datasets.readers import read_data
from edge_aec.lab.datasets.splits import select_split
from edge_aec.lab.evaluation.ground_truth import presence
from edge_aec.model.model import Model
from edge_aec.ontology import Tree

RULE = Rule(default=True, smoothing=0.6, gap=1.5)  # of a new sound, apart from its threshold
_PLAYINGS = 60  # of each sound's takes, shared among them
_MOST_VARIANTS = 8
_MOST_BACKGROUND = 4 * 3600 * SAMPLE_RATE
_LAYOUT = f"put {FEWEST_EXAMPLES} or more recordings of each sound in a folder named after it"
log = logging.getLogger(__name__)


def adapt(
    data: Sequence[Path],
    out: Path,
    *,
    unlabelled: Sequence[Path] = (),
    parents: Mapping[str, str] | None = None,
    max_steps: int | None = None,
) -> dict[str, HeldOutScore]:
    """Train on the `train` and `validation` splits, write the run, and return its scores."""
    if (out / stored.CHECKPOINT_FILE).exists():
        raise ConfigError(f"{out} holds the run of a recipe; give that recipe, or another --out")
    given = [clip for path in data for clip in read_data(path)]
    given += [clip for path in unlabelled for clip in read_data(path, labelled=False)]
    given = [*select_split(given, "train"), *select_split(given, "validation")]
    model = Model.load()
    tree = extend_tree(model.tree, given, parents or {})
    clips = list(map(LabelMap(tree).resolve, given))
    sounds = without_alarms(model, sorted({label for clip in clips for label in clip.labels}))
    if not sounds:
        raise ConfigError(f"{data[0]}: it has no sound to train; {_LAYOUT}")
    if len(sounds) > MOST_SOUNDS:
        fix = "give fewer, or a recipe"
        raise ConfigError(f"{len(sounds)} sounds are more than the {MOST_SOUNDS} it takes; {fix}")
    out.mkdir(parents=True, exist_ok=True)

    reader = TakeReader()
    embedder = Embedder(model)
    log.info("listening to %d clips of %s", len(clips), ", ".join(sounds))
    examples = _examples(reader, embedder, clips, tree, sounds)
    _check_enough(examples, sounds)
    without = [clip for clip in clips if clip.events is not None or not clip.labels]
    negatives = [read_negatives(), embedder.stream(reader.background(without, _MOST_BACKGROUND))]
    log.info("fitting classifiers to %d takes, and choosing thresholds", len(examples))
    steps = min(classifiers.STEPS, max_steps or classifiers.STEPS)
    fitted = classifiers.fit(examples, negatives, steps)

    rules, shifts = _decisions(model, sounds, examples, fitted)
    unvaried = [variants[0] + shifts for variants in fitted.takes]
    held_out = score_held_out(model.spec.geometry, rules, examples, unvaried)
    scores = dict(zip(sounds, held_out, strict=True))
    trained = []
    for place, label in enumerate(sounds):
        node = tree.nodes[tree.index(label)]
        weights = Matrix.of(fitted.parameters[:-1, place])
        bias = float(fitted.parameters[-1, place] + shifts[place])
        rule = None if label in model.tree.paths else rules[place]
        trained.append(TrainedClass(label, node.name, node.parent, weights, bias, rule))
    classes = CustomClasses(
        background=background_for(model, None),
        sounds=(),
        trained=tuple(trained),
        sources=tuple(sorted({x.source.encode(errors="replace").decode() for x in clips})),
    )
    stored.write_run(out, classes, scores, reader.skipped)
    return scores


def _examples(
    reader: TakeReader, embedder: Embedder, clips: Sequence[Clip], tree: Tree, sounds: Sequence[str]
) -> list[EmbeddedTake]:
    """Embed every take. The fewer a sound has, the more variants each gets."""
    rng = np.random.default_rng(0)
    counts = defaultdict[str, int](int)
    for clip in clips:
        for label in [x.label for x in clip.events] if clip.events else clip.labels:
            counts[label] += 1
    examples = []
    for take in reader.takes(clips):
        fewest = min(counts[label] for label in take.labels)
        count = int(np.clip(_PLAYINGS // fewest, 2, _MOST_VARIANTS))
        (positive,), (negative,) = presence(tree, sounds, [Clip(Path(), "", labels=take.labels)])
        variants = list(embedder.variants(take.samples, count, rng))
        examples.append(EmbeddedTake(variants, positive, negative, take.recording))
    return examples


def _check_enough(examples: Sequence[EmbeddedTake], sounds: Sequence[str]) -> None:
    counts = [len({x.recording for x in examples if x.positive[i]}) for i in range(len(sounds))]
    few = [f"{x} has {n}" for x, n in zip(sounds, counts, strict=True) if n < FEWEST_EXAMPLES]
    if few:
        raise ConfigError(f"too few recordings that can be read: {', '.join(few)}; {_LAYOUT}")


def _decisions(
    model: Model, sounds: Sequence[str], examples: Sequence[EmbeddedTake], fitted: Fitted
) -> tuple[list[Rule], Floats]:
    """Return each sound's rule, and what to add to its logits.

    A built-in sound keeps its rule, so its scores are shifted to meet that rule's threshold.
    """
    built_in = dict(zip(model.tree.labels, model.spec.rules, strict=True))
    rules = [built_in.get(label, RULE) for label in sounds]
    step = model.spec.geometry.step
    decays = np.exp([-step / max(rule.smoothing * SAMPLE_RATE, 1) for rule in rules])
    peaks = np.array([peak(logits, decays) for variants in fitted.takes for logits in variants])
    positive = np.array([x.positive for x in examples for _ in x.variants])
    negative = np.array([x.negative for x in examples for _ in x.variants])
    shifts = np.zeros(len(sounds), np.float32)
    for i, label in enumerate(sounds):
        everyday = [logits[:, i] for logits in fitted.negatives]
        threshold = choose_threshold(peaks[positive[:, i], i], peaks[negative[:, i], i], everyday)
        if label in built_in:
            shifts[i] = logit(rules[i].threshold) - logit(threshold)
        else:
            rules[i] = replace(RULE, threshold=threshold)
    return rules, shifts
