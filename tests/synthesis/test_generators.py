import numpy as np
import pytest

from edge_aec.features import SAMPLE_RATE
from edge_aec.synthesis import GENERATORS


def examples(label, count=12):
    return [GENERATORS[label](np.random.default_rng(seed)) for seed in range(count)]


def sounding(wave):
    """The times of the 20 ms frames within 14 dB of the loudest."""
    levels = wave[: len(wave) // 320 * 320].reshape(-1, 320).std(axis=1)
    return np.flatnonzero(levels > 0.2 * levels.max()) * 0.02


@pytest.mark.parametrize("label", GENERATORS)
def test_a_seed_fixes_the_sound(label):
    for first, again in zip(examples(label, 2), examples(label, 2), strict=True):
        np.testing.assert_array_equal(first, again)


@pytest.mark.parametrize("label", ["smoke_alarm", "fire_alarm"])
def test_an_alarm_goes_on_to_the_end(label):
    for wave in examples(label):
        seconds = len(wave) / SAMPLE_RATE
        assert 6 <= seconds <= 10
        assert np.diff([0, *sounding(wave), seconds]).max() < 2.5


def test_a_co_alarm_has_groups_of_four_with_their_pauses():
    for wave in examples("co_alarm"):
        gaps = np.diff(sounding(wave))
        groups = 1 + (gaps > 4).sum()
        assert groups >= 2
        assert 1 + (gaps > 0.03).sum() == 4 * groups


def test_beeps_reach_an_alarms_pitch_but_stop():
    waves = examples("beep", 40)
    pitches = [np.abs(np.fft.rfft(wave)).argmax() * SAMPLE_RATE / len(wave) for wave in waves]
    assert sum(2700 < pitch < 3600 for pitch in pitches) >= 8
    assert all(sounding(wave)[-1] < 6 for wave in waves)


@pytest.mark.parametrize("label", ["vacuum_cleaner", "blender"])
def test_a_motor_has_tones_that_stand_above_its_airflow(label):
    prominences = []
    for wave in examples(label):
        middle = wave[len(wave) // 2 :][:8192].reshape(8, 1024)
        power = (np.abs(np.fft.rfft(middle * np.hanning(1024))) ** 2).mean(axis=0)[:256]
        bands = power.reshape(-1, 16)
        prominences.append((bands.max(axis=1) / np.median(bands, axis=1)).max())
        assert np.median(power) > 1e-5 * power.max()
    assert np.median(prominences) > 15
