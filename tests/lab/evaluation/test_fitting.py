"""Fits rules to made-up scores, whose best rules are known."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace

from edge_aec.decoding.rules import Rule
from edge_aec.errors import ConfigError
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.evaluation.fitting import Fit, FittedSound, fit_rules
from edge_aec.lab.evaluation.frame_scores import FrameScores
from edge_aec.lab.evaluation.rule_trials import Take, run_trials
from edge_aec.lab.evaluation.tuning import Budget
from edge_aec.lab.exporting.decisions import decide_rules
from edge_aec.lab.exporting.recipe import ExportRecipe

PLAIN = Rule(default=True, threshold=0.2, smoothing=0)
MINUTE = 60 * 16_000


@pytest.fixture(scope="module")
def plain(model):
    return dataclasses.replace(model, spec=replace(model.spec, rules=(PLAIN,) * len(model.tree)))


def takes(model, label, count=20, television=False, **levels):
    """Each take counts as a minute, and has the given scores, or a range of them, for a while."""
    made = []
    for number in range(count):
        fine = np.zeros((6, 2, len(model.tree)), np.float32)
        for sound, level in levels.items():
            low, high = np.broadcast_to(level, 2)
            fine[1:4, :, model.tree.index(sound)] = np.linspace(low, high, count)[number]
        labels = (label,) if label else ()
        clip = Clip(Path(f"{label}{number}"), "here", labels=labels, negative=not label)
        made.append(Take(clip, FrameScores(fine, fine[:, 0], [], MINUTE), television))
    return made


def test_a_child_starts_its_parent_in_its_own_trial_only(plain):
    high = replace(PLAIN, threshold=0.9)
    trials = [{"dog": high, "bark": PLAIN}, {"dog": high, "bark": high}]
    both = takes(plain, "bark", 1, dog=0.6, bark=0.5) + takes(plain, "", 1, dog=0.6, bark=0.5)
    positive, found, false = run_trials(plain, "dog", trials, both, ())
    assert positive.tolist() == [True, False]
    assert found.tolist() == [[True, False], [False, False]]
    assert false.tolist() == [[0, 0], [1, 0]]


def test_the_threshold_parts_the_sound_from_its_negatives(plain):
    data = takes(plain, "knock", knock=0.9) + takes(plain, "", knock=(0.3, 0.6))
    assert 0.6 < fit_rules(plain, data, Fit(0, {"knock": FittedSound()}))["knock"].threshold < 0.9


def test_the_costlier_miss_gets_more_of_the_budget(plain):
    data = takes(plain, "knock", knock=(0.3, 0.95)) + takes(plain, "cough", cough=(0.3, 0.95))
    data += takes(plain, "", 60, knock=(0.1, 0.8), cough=(0.1, 0.8))
    sounds = {"knock": FittedSound(miss_cost=5), "cough": FittedSound()}
    rules = fit_rules(plain, data, Fit(40, sounds))
    assert rules["knock"].threshold < rules["cough"].threshold - 0.1
    false = sum(np.sum(np.linspace(0.1, 0.8, 60) >= rule.threshold) for rule in rules.values())
    assert 0 < false <= 40


@pytest.mark.parametrize(("false_in_talk", "has_maskers"), [(0, True), (0.55, False)])
def test_maskers_are_kept_only_where_they_pay(plain, false_in_talk, has_maskers):
    data = takes(plain, "knock", knock=0.8)
    data += takes(plain, "knock", television=True, knock=0.5, speech=1)
    data += takes(plain, "", knock=0.6) + takes(plain, "", knock=false_in_talk, speech=1)
    rule = fit_rules(plain, data, Fit(0, {"knock": FittedSound()}))["knock"]
    assert bool(rule.maskers) == has_maskers


def test_a_budget_out_of_reach_is_a_warning(plain, caplog):
    data = takes(plain, "knock", knock=1) + takes(plain, "", knock=1)
    fit_rules(plain, data, Fit(1, {"knock": FittedSound()}))
    assert "misses its budget: 60.0 false events an hour" in caplog.text


def test_data_that_cannot_fit_a_sound_is_refused(plain):
    data = takes(plain, "knock", knock=1) + takes(plain, "")
    with pytest.raises(ConfigError, match="cough cannot be fitted"):
        fit_rules(plain, data, Fit(1, {"cough": FittedSound()}))
    with pytest.raises(ConfigError, match="no validation clip counts"):
        fit_rules(plain, data, Fit(1, {"knock": FittedSound()}, sources=("there",)))


@pytest.mark.parametrize(
    ("sound", "cause"),
    [
        (FittedSound(children=("meow",)), "not below dog"),
        (FittedSound(children=("bark",)), "in both"),
        (FittedSound(excused=("frogs",)), "frogs"),
    ],
)
def test_a_recipe_that_contradicts_itself_is_refused(model, sound, cause):
    recipe = ExportRecipe(budgets={"bark": Budget(1)}, fit=Fit(1, {"dog": sound}))
    with pytest.raises(ConfigError, match=cause):
        recipe.rules_for(model.tree)


def test_a_real_bark_in_a_negative_is_no_false_event(plain, shared, barks, tmp_path, caplog):
    for name in ("positive", "negative"):
        soundfile.write(tmp_path / f"{name}.wav", barks, 16_000)
    rows = [
        "path,split,labels",
        "positive.wav,validation,dog",
        "negative.wav,validation,background",
    ]
    (tmp_path / "clips.csv").write_text("\n".join(rows))
    recipe = ExportRecipe(fit=Fit(0, {"dog": FittedSound()}))
    decide_rules(plain, [tmp_path / "clips.csv"], recipe, shared / "peers/yamnet.tflite")
    assert "misses its budget" not in caplog.text
    decide_rules(plain, [tmp_path / "clips.csv"], recipe)
    assert "misses its budget" in caplog.text
