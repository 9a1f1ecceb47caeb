"""Puts talk, music or both behind a recording, as a television in the room does."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

import numpy as np

from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.datasets.clip import Clip, read_start

SNR_DB = 10
LONGEST = 30 * SAMPLE_RATE  # of a recording that gets a background
_LEAD = 2 * SAMPLE_RATE  # the television is on before the sound comes
_TRACK = 1200 * SAMPLE_RATE
_EXCERPT = 10 * SAMPLE_RATE
_FRAME = SAMPLE_RATE // 20
_ACTIVE_DB = 20
_ALONE_LEVEL = 0.03


class Television:
    """Plays the clips that are labelled only `speech` or only `music`. Its draws are seeded."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        self._rng = np.random.default_rng(0)
        talk = self._track([clip for clip in clips if clip.labels == ("speech",)])
        music = self._track([clip for clip in clips if clip.labels == ("music",)])
        programmes = {"talk": [talk], "music": [music], "both": [talk, music]}
        self._programmes = {
            name: tracks for name, tracks in programmes.items() if all(map(len, tracks))
        }

    @property
    def programmes(self) -> list[str]:
        """List those of talk, music and both that the clips allow."""
        return [*self._programmes]

    def behind(self, samples: Floats) -> Iterator[Floats]:
        """Yield the recording over each programme, which is SNR_DB below it while it sounds."""
        sound = np.pad(samples[:LONGEST], (_LEAD, 0))
        level = _active_level(sound) * 10 ** (-SNR_DB / 20)
        for tracks in self._programmes.values():
            background = np.sum([self._excerpt(track, len(sound)) for track in tracks], axis=0)
            mixed = sound + level * _unit_level(background)
            yield (mixed / max(1, np.abs(mixed).max())).astype(np.float32)

    def alone(self) -> Floats:
        """Return talk over music, as long as the talk, with no other sound."""
        talk, music = self._programmes["both"]
        return _ALONE_LEVEL * _unit_level(talk + np.resize(music, len(talk)))

    def _excerpt(self, track: Floats, length: int) -> Floats:
        start = self._rng.integers(len(track))
        return _unit_level(track.take(np.arange(start, start + length), mode="wrap"))

    def _track(self, clips: Sequence[Clip]) -> Floats:
        """Join the starts of clips at one level, taking the sources in turn."""
        by_source = defaultdict(list)
        for i in self._rng.permutation(len(clips)):
            by_source[clips[i].source].append(clips[i])
        parts = [np.zeros(0, np.float32)]
        length = 0
        for clip in filter(None, chain(*zip_longest(*by_source.values()))):
            parts.append(_unit_level(read_start(clip, _EXCERPT)))
            length += len(parts[-1])
            if length >= _TRACK:
                break
        return np.concatenate(parts)


def _unit_level(samples: Floats) -> Floats:
    return samples / max(float(samples.std()), 1e-9)


def _active_level(samples: Floats) -> float:
    """Return the RMS of the frames near the loudest, so that pauses do not lower it."""
    power = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME).var(axis=1)
    return float(np.sqrt(power[power >= power.max() * 10 ** (-_ACTIVE_DB / 10)].mean()))
