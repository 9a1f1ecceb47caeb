"""Sets a model's decoder rules from the validation split, as its export recipe asks."""

import logging
from collections.abc import Iterator, Sequence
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
from edge_aec.model.model import Model

log = logging.getLogger(__name__)


def decide_rules(model: Model, data: Sequence[Path], recipe: ExportRecipe) -> tuple[Rule, ...]:
    """Tune the thresholds that have a budget, and fit the rules of the sounds in [fit]."""
    clips = _validation_clips(model, data)
    scores = []
    for clip in clips:
        with naming_errors(str(clip.path)):
            scores.append(score_clip(model, clip))
    rules = tune(model, clips, scores, recipe.budgets) if recipe.budgets else model.spec.rules
    if recipe.fit is None:
        return rules
    takes = [*map(Take, clips, scores), *_television_takes(model, clips, recipe.fit)]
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
