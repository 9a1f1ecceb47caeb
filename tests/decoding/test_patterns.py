import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.decoding.patterns import T3, T4, AlarmPatternDetector, Timing
from edge_aec.features import FeatureSpec, Lfbe
from edge_aec.lab.evaluation.alarm_trials import HIGH_SWEEP, WHOOP, chirp_trial, trial
from edge_aec.lab.evaluation.frame_scores import score
from edge_aec.synthesis import alarms, tones
from tests.helpers import detect_samples, hiss

KINDS = [(T3, "smoke_alarm"), (T4, "co_alarm")]


def sighted(model, samples):
    return {model.tree.labels[match.node] for match in score(model, [samples]).matches}


def beeps(timing, seconds, pitch=2000, noise=1e-3):
    rng = np.random.default_rng(0)
    wave = alarms.sounder(rng, pitch, alarms.pattern(rng, timing, seconds), seconds)
    return (0.1 * wave + hiss(seconds, noise)).astype(np.float32)


def steps_of(samples):
    features = Lfbe(FeatureSpec())(samples)
    return features[: len(features) // 16 * 16].reshape(-1, 16, 64)


def chirp_ages(samples):
    matches = AlarmPatternDetector(FeatureSpec(), {"chirp": 0}).push(steps_of(samples))
    return [match.age for match in matches]


@pytest.mark.parametrize("pitch", [450, 520, 1000, 2000, 3100, 4000, HIGH_SWEEP, WHOOP])
@pytest.mark.parametrize(("timing", "label"), KINDS)
def test_the_right_kind_within_three_cycles(model, timing, label, pitch):
    alarm = trial(np.random.default_rng(0), timing, pitch, cycles=3)
    assert sighted(model, alarm.samples) == {label}


@pytest.mark.parametrize("pitch", [520, 3100])
@pytest.mark.parametrize(("timing", "label"), KINDS)
def test_two_cycles_are_enough_in_a_quiet_room(model, timing, label, pitch):
    assert sighted(model, beeps(timing, 2 * timing.cycle - 0.1, pitch)) == {label}


def test_a_broadband_horn(model):
    rng = np.random.default_rng(0)
    horn = tones.oscillator(np.full(12 * 16_000, 120.0), tones.timbre(rng, 50, 0.2))
    samples = 0.1 * tones.normalise(horn) * tones.gate(alarms.pattern(rng, T3, 12), 12)
    assert sighted(model, (samples + hiss(12)).astype(np.float32)) == {"smoke_alarm"}


@pytest.mark.parametrize(("timing", "label"), KINDS)
def test_clipping_that_fills_the_gaps(model, timing, label):
    room = tones.reverberate(np.random.default_rng(0), beeps(timing, 17, 3200, 0), 0.5, 1)
    assert sighted(model, (300 * room).clip(-1, 1).astype(np.float32)) == {label}


def test_a_song_in_the_rhythm_of_t3(model, corpus):
    (song,) = corpus.glob("audio/jamendolyrics/Fantasma*")
    assert sighted(model, read_all(AudioFile(song))) == set()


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
        pytest.param(Timing(4, 0.1, 0.1, 2.15), id="four pulses twice as often"),
        pytest.param(Timing(3, 0.5, 0.5, 5.5), id="three pulses half as often"),
        pytest.param(Timing(3, 0.1, 0.9, 1.9), id="three pips"),
        pytest.param(Timing(2, 0.5, 0.5, 2.5), id="two pulses"),
        pytest.param(Timing(3, 0.1, 0.1, 5), id="three short pulses"),
        pytest.param(Timing(5, 0.1, 0.1, 4.8), id="five pulses"),
        pytest.param(Timing(6, 0.1, 0.1, 4.6), id="six pulses"),
        pytest.param(Timing(1, 0.7, 0, 5), id="one long pulse"),
    ],
)
def test_other_beeps_are_no_pattern(model, timing):
    assert sighted(model, beeps(timing, 30)) == set()


@settings(max_examples=25)
@given(on=st.floats(0.05, 1.5), off=st.floats(0.05, 1.5), pitch=st.floats(450, 4000))
def test_even_beeping_is_never_a_pattern(model, on, off, pitch):
    assert sighted(model, beeps(Timing(1, on, 0, off), 20, pitch)) == set()


@settings(max_examples=10)
@given(st.sampled_from([T3, T4]), st.lists(st.integers(1, 100), unique=True))
def test_any_cutting_gives_the_same_matches(timing, cuts):
    steps = steps_of(beeps(timing, 18))

    def matches(edges):
        detector = AlarmPatternDetector(FeatureSpec(), {"t3": 0, "t4": 1, "chirp": 2})
        parts = zip([0, *edges], np.split(steps, edges), strict=True)
        return [x._replace(step=at + x.step) for at, part in parts for x in detector.push(part)]

    assert matches(sorted(cuts)) == matches([]) != []


@pytest.mark.parametrize("seed", range(3))
def test_the_third_chirp_reports_a_low_battery_and_the_fourth_continues_it(seed):
    chirps = chirp_trial(np.random.default_rng(seed))
    period = (chirps.deadline - 3 - chirps.onset) / 3
    assert chirp_ages(chirps.samples) == pytest.approx([2 * period + 1.1, 1.1], abs=0.45)


@pytest.mark.parametrize(
    ("times", "length", "pitches", "count"),
    [
        pytest.param([2, 32, 62], 0.1, [3200], 1, id="a low battery"),
        pytest.param([2, 32, 62, 122], 0.1, [3200], 2, id="one with a chirp lost"),
        pytest.param([2, 32, 64], 0.1, [3200], 0, id="uneven"),
        pytest.param(range(2, 70, 10), 0.1, [3200], 0, id="too often"),
        pytest.param([2, 32, 62], 0.6, [3200], 0, id="too long"),
        pytest.param([2, 32, 62], 0.1, [2000], 0, id="a microwave's reminder"),
        pytest.param([2, 32, 62], 0.1, [3200, 3300], 0, id="two pitches"),
        pytest.param([2, 2.5, 32, 32.5, 62, 62.5], 0.1, [3200], 0, id="pairs"),
    ],
)
def test_what_counts_as_a_low_battery(times, length, pitches, count):
    track = hiss(times[-1] + 3)
    for number, time in enumerate(times):
        tone = np.sin(2 * np.pi * pitches[number % len(pitches)] * tones.clock(length))
        tones.add(track, 0.1 * tone * tones.gate([(0, length)], length), time)
    assert len(chirp_ages(track)) == count


def test_a_chirp_that_a_louder_noise_follows_is_passed_over():
    for start in range(32_000, 42_240, 1280):  # each place between two searches
        samples = hiss(5)
        samples[start : start + 800] += 0.02 * np.sin(2 * np.pi * 3200 / 16_000 * np.arange(800))
        samples[start + 2400 : start + 4000] += hiss(0.1, 0.5)
        assert chirp_ages(samples) == []
