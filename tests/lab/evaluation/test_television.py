import numpy as np
import pytest
import soundfile

from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.evaluation.television import Television

TIME = np.arange(32_000) / 16_000


def tone(hertz, level):
    return (level * np.sin(2 * np.pi * hertz * TIME)).astype(np.float32)


@pytest.fixture
def clips(tmp_path):
    for label, hertz, level in ("speech", 200, 0.5), ("music", 400, 0.01), ("dog", 600, 0.5):
        soundfile.write(tmp_path / f"{label}.wav", tone(hertz, level), 16_000)
    return [Clip(path, "", labels=(path.stem,)) for path in sorted(tmp_path.iterdir())]


def test_each_programme_is_10_db_below_the_sound_whatever_its_pauses(clips):
    television = Television(clips)
    assert television.programmes == ["talk", "music", "both"]
    sound = np.pad(tone(1000, 0.1), (0, 128_000))
    shares = []
    for mixture in television.behind(sound):
        power = np.abs(np.fft.rfft(mixture[32_000:64_000])) ** 2
        shares.append(power[[400, 800, 1200]] / power[2000])
    np.testing.assert_allclose(shares, [[0.1, 0, 0], [0, 0.1, 0], [0.05, 0.05, 0]], atol=0.002)


def test_data_without_talk_has_only_music(clips):
    assert Television([x for x in clips if x.labels != ("speech",)]).programmes == ["music"]
