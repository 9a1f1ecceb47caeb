import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import spectrogram

from edge_aec.features import FeatureSpec, Lfbe
from tests.helpers import hiss

SPEC = FeatureSpec()
LFBE = Lfbe(SPEC)


def test_frame_counts():
    assert LFBE(hiss(10)).shape == (998, 64)
    assert LFBE(hiss(0.02)).shape == (0, 64)


def test_agrees_with_scipy():
    samples = hiss(0.5, 0.1)
    hertz, _, power = spectrogram(samples, 16_000, "hann", 400, 240, 512, scaling="spectrum")
    mel = lambda x: 2595 * np.log10(1 + x / 700)  # noqa: E731
    edges = np.linspace(mel(60), mel(7800), 66)
    filters = np.array([np.interp(mel(hertz), edges[i : i + 3], [0, 1, 0]) for i in range(64)])
    expected = np.log(filters @ power * 200**2 / 2 / 512 + SPEC.floor).T
    np.testing.assert_allclose(LFBE(samples), expected, atol=1e-3)


@pytest.mark.parametrize("band", [5, 30, 63])
def test_a_tone_lands_in_its_band(band):
    tone = np.sin(2 * np.pi * SPEC.centres()[band] * np.arange(1600) / 16_000)
    assert set(LFBE(tone).argmax(axis=1)) == {band}


@given(st.lists(st.integers(1, 30), min_size=1, max_size=8))
def test_streaming_equals_whole(counts):
    samples = hiss(3, 0.1)
    at = 0
    parts = []
    for count in counts:
        parts.append(LFBE(samples[at : at + count * SPEC.hop + SPEC.overlap]))
        at += count * SPEC.hop
    np.testing.assert_allclose(np.concatenate(parts), LFBE(samples)[: sum(counts)], atol=1e-3)


@given(st.floats(-0.5, 0.5))
def test_dc_offset_is_removed(offset):
    samples = hiss(0.2, 0.01)
    np.testing.assert_allclose(LFBE(samples + np.float32(offset)), LFBE(samples), atol=0.02)
