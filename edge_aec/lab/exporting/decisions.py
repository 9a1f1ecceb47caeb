"""Sets a model's decoder rules from the validation split, as its export recipe asks."""

import logging
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path

from edge_aec.audio.source import naming_errors
from edge_aec.decoding.rules import Rule
from edge_aec.errors import ConfigError
from edge_aec.lab.datasets.clip import Clip, read_start
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.lab.datasets.readers import read_data
from edge_aec.lab.datasets.splits import select_split
from edge_aec.lab.evaluation.false_events import scorable_clips
from edge_aec.lab.evaluation.fitting import Fit, fit_rules
from edge_aec.lab.evaluation.frame_scores import score, score_clip
from edge_aec.lab.evaluation.rule_trials import Take
from edge_aec.lab.evaluation.television import LONGEST, Television
from edge_aec.lab.evaluation.tuning import tune
from edge_aec.lab.exporting.recipe import ExportRecipe
from edge_aec.lab.teachers.base import Teacher
from edge_aec.lab.teachers.yamnet import YamnetTeacher
from edge_aec.model.model import Model
from edge_aec.ontology import Tree

_HEARD = 0.5  # the teacher's score
log = logging.getLogger(__name__)


def decide_rules(
    model: Model, data: Sequence[Path], recipe: ExportRecipe, teacher_path: Path | None = None
) -> tuple[Rule, ...]:
    """Tune the thresholds that have a budget, and fit the rules of the sounds in [fit]."""
    teacher = YamnetTeacher(teacher_path, model.tree) if teacher_path else None
    clips = _validation_clips(model, data)
    scores = []
    for clip in clips:
        with naming_errors(str(clip.path)):
            scores.append(score_clip(model, clip))
    rules = tune(model, clips, scores, recipe.budgets) if recipe.budgets else model.spec.rules
    if recipe.fit is None:
        return rules
    takes = [*map(Take, clips, scores)]
    if teacher:
        takes = [_screened(take, teacher, model.tree, recipe.fit) for take in takes]
    takes += _television_takes(model, clips, recipe.fit)
    fitted = fit_rules(model, takes, recipe.fit)
    return tuple(map(fitted.get, model.tree.labels, rules))


def _validation_clips(model: Model, data: Sequence[Path]) -> list[Clip]:
    validation = select_split([clip for path in data for clip in read_data(path)], "validation")
    clips = scorable_clips(validation, LabelMap(model.tree))
    if not clips:
        fix = "add some, with the label `background` on those that hold none of the sounds"
        raise ConfigError(f"{data[0]}: no labelled row is in the validation split; {fix}")
    if unlabelled := len(validation) - len(clips):
        log.info("left out %d validation clips that have no label", unlabelled)
    return clips


def _screened(take: Take, teacher: Teacher, tree: Tree, fit: Fit) -> Take:
    """Note the sounds that the teacher hears in an everyday clip, such as a dog on a beach.

    A few real ones, counted as false events, would push a threshold above most of its sound.
    """
    if not fit.is_everyday(take.clip):
        return take
    peaks = teacher.node_scores(teacher.encode(read_start(take.clip))).max(axis=0)
    return take._replace(unsure=frozenset(compress(tree.labels, peaks >= _HEARD)))


def _television_takes(model: Model, clips: Sequence[Clip], fit: Fit) -> Iterator[Take]:
    """Score the television alone, and then behind each weakly labelled clip of a fitted sound."""
    television = Television(clips)
    if "both" in television.programmes:
        clip = Clip(Path(), "television", labels=("music", "speech"))
        yield Take(clip, score(model, [television.alone()]))
    for clip in clips:
        sounds = {sound for label in clip.labels for sound in model.tree.paths[label]}
        if clip.events is None and not sounds.isdisjoint(fit.sounds):
            for mixture in television.behind(read_start(clip, LONGEST)):
                yield Take(clip, score(model, [mixture]), television=True)
