"""Plans a soundscape: which excerpts play when, how fast and how loud. It touches no audio."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.pool import ClipPool
from edge_aec.lab.data.recipe import SceneRecipe
from edge_aec.lab.data.render import SYNTHETIC
from edge_aec.lab.data.sampler import Sampler
from edge_aec.lab.data.targets import Targets
from edge_aec.lab.frames import FRAME

_SHORT_FRAMES = 12  # a shorter sound may be repeated


class Excerpt(NamedTuple):
    """A part of a clip, placed in a soundscape."""

    clip: CachedClip
    start: int  # its first frame in the clip
    frames: int  # its length in the clip
    speed: float
    at: int  # its first frame in the soundscape
    delay: int  # samples after the start of that frame
    level_db: float  # of its loudest frame
    fade_in: float  # seconds
    fade_out: float
    in_background: bool


class Arranger:
    """`mistakes` gives, for some clips, how wrong the first weights are in each frame."""

    def __init__(
        self,
        clips: Sequence[CachedClip],
        targets: Targets,
        recipe: SceneRecipe,
        frames: int,
        mistakes: Mapping[CachedClip, Floats],
    ) -> None:
        self._recipe = recipe
        self._targets = targets
        self._frames = frames
        self._sampler = Sampler(clips, targets, recipe)
        self._mistakes = mistakes
        self._hard_negatives = ClipPool([*mistakes], [x.max() for x in mistakes.values()])

    def __call__(self, rng: Generator, teacher_labelled: bool) -> list[Excerpt]:
        recipe = self._recipe
        has_background = rng.random() < recipe.bed
        # Over a background the clips' own targets count too, so their sounds must stay themselves.
        any_speed = teacher_labelled and not has_background
        pause = recipe.pause_seconds
        if rng.random() < recipe.sparse:
            pause = 2 * recipe.seconds
        if rng.random() < recipe.long:
            excerpts = list(self._long_sound(rng, any_speed))
        else:
            excerpts = list(self._track(rng, 0, pause, any_speed))
        if rng.random() < recipe.overlap:
            level_db = rng.uniform(*recipe.overlap_db)
            excerpts += self._track(rng, level_db, 5 * recipe.pause_seconds, any_speed)
        if has_background:
            level_db = rng.uniform(*recipe.bed_db)
            excerpts += self._background(rng, level_db)
            if rng.random() < recipe.second_bed:
                excerpts += self._background(rng, level_db + rng.uniform(*recipe.overlap_db))
        return excerpts

    def _track(
        self, rng: Generator, level_db: float, pause_seconds: float, any_speed: bool
    ) -> Iterator[Excerpt]:
        """Place one sound after another, with pauses of up to `pause_seconds`."""
        recipe = self._recipe
        longest_pause = _to_frames(pause_seconds)
        at = int(rng.integers(longest_pause + 1)) if rng.random() < 0.6 else 0
        while at < self._frames:
            seconds = rng.uniform(*recipe.excerpt_seconds)
            excerpt = self._foreground(rng, _to_frames(seconds), any_speed)
            excerpt = excerpt._replace(level_db=level_db - rng.uniform(0, recipe.spread_db))
            is_repeated = excerpt.frames < _SHORT_FRAMES and rng.random() < recipe.repeat
            for _ in range(rng.integers(2, 5) if is_repeated else 1):
                if at < self._frames:
                    yield excerpt._replace(at=at, delay=int(rng.integers(FRAME)))
                at += _played_frames(excerpt) + int(rng.integers(3))
            at += int(rng.integers(longest_pause + 1))

    def _long_sound(self, rng: Generator, any_speed: bool) -> Iterator[Excerpt]:
        """Fill the soundscape with one sound, repeating it if it is too short."""
        excerpt = self._foreground(rng, self._frames, any_speed)
        every = _played_frames(excerpt)
        if excerpt.frames < _SHORT_FRAMES:
            every += int(rng.integers(_SHORT_FRAMES))
        for at in range(0, self._frames, every):
            yield excerpt._replace(at=at)

    def _background(self, rng: Generator, level_db: float) -> Iterator[Excerpt]:
        at = 0
        while at < self._frames:
            clip = self._sampler.background.draw(rng)
            frames = min(len(clip.audio), self._frames - at)
            start = int(rng.integers(len(clip.audio) - frames + 1))
            own_db = level_db - rng.uniform(0, 3)
            yield Excerpt(clip, start, frames, 1, at, 0, own_db, 0, 0, in_background=True)
            at += frames

    def _foreground(self, rng: Generator, longest: int, any_speed: bool) -> Excerpt:
        """Choose a clip, a speed and a part of it that plays for `longest` frames at most."""
        recipe = self._recipe
        is_hard = bool(self._mistakes) and rng.random() < recipe.hard_negatives
        if is_hard:
            clip = self._hard_negatives.draw(rng)
            interest = self._mistakes[clip]
        else:
            clip = self._sampler.foreground.draw(rng)
            interest = self._sounding(clip)
        speed = self._speed(rng, clip, any_speed and not is_hard)
        frames = min(len(clip.audio), max(1, round(longest * speed)))
        # Half the excerpts keep the clip's own beginning; the rest surround a frame of interest.
        chosen = int(np.argmax(interest * rng.random(len(interest))))
        start = int(np.clip(chosen - rng.integers(frames), 0, len(interest) - frames))
        if rng.random() < 0.5 and interest[:frames].sum() > 1:
            start = 0
        fade_in, fade_out = (self._fade(rng, frames) for _ in range(2))
        return Excerpt(clip, start, frames, speed, 0, 0, 0, fade_in, fade_out, in_background=False)

    def _sounding(self, clip: CachedClip) -> Floats:
        """Weigh a clip's frames. With strong labels its events count most, however quiet."""
        if not (clip.job.events and clip.labels):
            return clip.activity
        present = self._targets.masks.strong(clip, np.arange(len(clip.audio))).present
        return np.maximum(0.5 * clip.activity, present.any(axis=1))

    def _speed(self, rng: Generator, clip: CachedClip, any_speed: bool) -> float:
        """A labelled sound must stay what it is. The teacher renames a sound as it changes."""
        recipe = self._recipe
        is_fixed = clip.job.as_recorded or clip.job.source == SYNTHETIC
        if is_fixed or rng.random() >= recipe.speed:
            return 1
        most = recipe.teacher_speed_range if any_speed else recipe.speed_range
        return float(most ** rng.uniform(-1, 1))

    def _fade(self, rng: Generator, frames: int) -> float:
        """Only a sound that lasts can fade slowly and still be the same sound."""
        if frames < 2 * _SHORT_FRAMES or rng.random() >= self._recipe.fade:
            return 0
        return rng.uniform(0, frames / 2) * FRAME / SAMPLE_RATE


def _to_frames(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE / FRAME)


def _played_frames(excerpt: Excerpt) -> int:
    return max(1, round(excerpt.frames / excerpt.speed))
