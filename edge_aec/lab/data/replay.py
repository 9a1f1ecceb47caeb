"""Trains on each soundscape several times, since mixing one costs more than learning from it."""

from functools import lru_cache

import numpy as np
from numpy.random import Generator

from edge_aec.lab.data.soundscapes import Soundscape, SoundscapeMixer

GAP_STEPS = 120  # between two plays; most numbers of workers divide it, so one worker has both


class Replay:
    """Row `r` of a batch is in play `r % plays` of its soundscape, so every batch has new ones.

    A soundscape that is not in memory, as after a resume, is mixed again from its seed.
    """

    def __init__(self, mixer: SoundscapeMixer, plays: int, batch: int, seed: int) -> None:
        self._mixer = mixer
        self._plays = plays
        self._seed = seed
        self._mixed = lru_cache(batch * (GAP_STEPS + 1))(self._mix)

    def __call__(
        self, rng: Generator, step: int, rank: int, row: int, teacher_labelled: bool
    ) -> Soundscape:
        slot, play = divmod(row, self._plays)
        last_step = step + (self._plays - 1 - play) * GAP_STEPS
        scene = self._mixed(last_step, rank, slot, teacher_labelled)
        return scene._replace(features=self._mixer.features(rng, scene.recorded))

    def _mix(self, last_step: int, rank: int, slot: int, teacher_labelled: bool) -> Soundscape:
        rng = np.random.default_rng([self._seed, last_step, rank, 1 + slot])
        return self._mixer(rng, teacher_labelled)
