import numpy as np
import pytest

from edge_aec.decoding.patterns import T3, T4, Timing
from edge_aec.lab.evaluation.alarm_trials import trial
from edge_aec.lab.evaluation.frame_scores import score
from edge_aec.synthesis import alarms
from tests.helpers import detect_samples, hiss

KINDS = [(T3, "smoke_alarm"), (T4, "co_alarm")]


def sighted(model, samples):
    return {model.tree.labels[match.node] for match in score(model, [samples]).matches}


@pytest.mark.parametrize("pitch", [450, 520, 1000, 2000, 3100, 4000])
@pytest.mark.parametrize(("timing", "label"), KINDS)
def test_the_right_kind_within_two_cycles(model, timing, label, pitch):
    assert sighted(model, trial(np.random.default_rng(pitch), timing, pitch).samples) == {label}


@pytest.mark.parametrize(("timing", "label"), KINDS)
def test_a_repeating_alarm_is_one_event(timing, label):
    alarm = trial(np.random.default_rng(1), timing, 1000, cycles=10)
    (end,) = [e for e in detect_samples(alarm.samples) if e.label == label and e.kind == "end"]
    assert end.onset == pytest.approx(alarm.onset, abs=0.3)
    assert end.offset > alarm.deadline - timing.cycle


@pytest.mark.parametrize(
    "timing",
    [
        pytest.param(Timing(3, 0.5, 0.5, 30), id="microwave"),
        pytest.param(Timing(1, 0.5, 0, 0.5), id="reversing lorry"),
        pytest.param(Timing(4, 0.1, 0.1, 0.6), id="alarm clock"),
        pytest.param(Timing(2, 0.5, 0.5, 2.5), id="two pulses"),
        pytest.param(Timing(3, 0.1, 0.1, 5), id="three short pulses"),
        pytest.param(Timing(5, 0.1, 0.1, 4.8), id="five pulses"),
        pytest.param(Timing(6, 0.1, 0.1, 4.6), id="six pulses"),
        pytest.param(Timing(1, 0.7, 0, 5), id="one long pulse"),
    ],
)
def test_other_beeps_are_no_pattern(model, timing):
    rng = np.random.default_rng(0)
    beeps = alarms.sounder(rng, 2000, alarms.pattern(rng, timing, 30), 30)
    assert sighted(model, (0.1 * beeps + hiss(30)).astype(np.float32)) == set()
