"""Mixes takes into scenes, each a function of its random generator alone."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from edge_aec.benchmark import yamnet
from edge_aec.features import SAMPLE_RATE, FeatureSpec, Floats, Lfbe
from edge_aec.lab.data import acoustics
from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.recipe import SceneRecipe
from edge_aec.lab.data.render import FRAME
from edge_aec.lab.data.sampler import Sampler
from edge_aec.lab.data.targets import TEACHER_HOP, Mask, Targets, activity, trailing_max


class Soundscape(NamedTuple):
    features: Floats  # (feature frames, bins), as a microphone in a room would give them
    dry: Floats  # the samples before the room: the other view of the same scene
    target: Floats  # (frames, nodes)
    known: Floats  # (frames, nodes); 0 where the target is unknown
    teacher: Floats  # (teacher hops, classes + embedding), for the window that ends each hop


class _Layer(NamedTuple):
    sound: CachedClip
    at: int  # its first frame in the scene
    start: int  # and in the take
    power: Floats
    active: Floats


class SoundscapeMixer:
    def __init__(
        self,
        sounds: Sequence[CachedClip],
        targets: Targets,
        recipe: SceneRecipe,
        responses: Path | None,
    ) -> None:
        self.lfbe = Lfbe(FeatureSpec())
        self.frames = TEACHER_HOP * round(recipe.seconds * SAMPLE_RATE / yamnet.HOP)
        self._samples = self.frames * FRAME + self.lfbe.spec.overlap
        self._recipe, self._targets = recipe, targets
        self._sampler = Sampler(sounds, targets, recipe.focus)
        self._acoustics = acoustics.Acoustics(self._samples, recipe, responses)

    def __call__(self, rng: Generator) -> Soundscape:
        recipe, sampler = self._recipe, self._sampler
        wave = np.zeros(self._samples + FRAME, np.float32)
        gap = 2 * self.frames if rng.random() < recipe.sparse else 8
        layers = list(self._track(rng, wave, sampler.foreground, 0, longest_gap=gap))
        if rng.random() < recipe.overlap:
            layers += self._track(rng, wave, sampler.foreground, rng.uniform(-8, 0), longest_gap=40)
        if rng.random() < recipe.bed:
            layers += self._track(rng, wave, sampler.bed, rng.uniform(-30, -3), longest_gap=0)
        dry, noise_level = wave[: self._samples], 0.0
        if rng.random() < recipe.noise:
            noise_level = 10 ** (rng.uniform(-60, -15) / 20)
        recorded = self._acoustics.record(
            rng, dry, noise_level * self._acoustics.noise(rng, len(dry))
        )
        features = acoustics.augment_spectrum(rng, self.lfbe(recorded), self.lfbe.spec)
        return Soundscape(features, dry, *self._label(layers, noise_level**2))

    def _track(
        self,
        rng: Generator,
        wave: Floats,
        draw: Callable[[Generator], CachedClip],
        level_db: float,
        longest_gap: int,
    ) -> Iterator[_Layer]:
        """Adds one sound after another to `wave`."""
        at = int(rng.integers(longest_gap + 1)) if rng.random() < 0.6 else 0
        while at < self.frames:
            sound = draw(rng)
            audio = sound.audio.astype(np.float32)
            power = np.einsum("ij,ij->i", audio, audio) / FRAME + 1e-6  # a take may be silent
            active = activity(power)
            if sound.order.events and sound.labels:  # excerpts go to the events, however quiet
                marked = self._targets.timed(sound, np.arange(len(audio)))[0].any(axis=1)
                active = np.maximum(0.5 * active, marked)
            length = min(len(audio), int(rng.integers(12, 70)) if longest_gap else self.frames)
            # Half the excerpts keep the take's own beginning; the rest surround a loud frame.
            loud = int(np.argmax(active * rng.random(len(active))))
            start = int(np.clip(loud - rng.integers(length), 0, len(audio) - length))
            start = 0 if rng.random() < 0.5 and active[:length].sum() > 1 else start
            peak = max(power[start : start + length].max(), 0.01 * power.max())
            gain = 10 ** ((level_db - rng.uniform(0, 10 if longest_gap else 3)) / 20) / peak**0.5
            for _ in range(rng.integers(2, 5) if length < 12 and rng.random() < 0.3 else 1):
                if at < self.frames:
                    part = slice(start, start + min(length, self.frames - at))
                    samples = audio[part].ravel()
                    wave[at * FRAME + rng.integers(FRAME) :][: len(samples)] += gain * samples
                    yield _Layer(sound, at, start, power[part] * gain**2, active[part])
                at += length + int(rng.integers(3) if longest_gap else 0)
            at += int(rng.integers(longest_gap + 1))

    def _label(self, layers: Sequence[_Layer], noise_power: float) -> tuple[Floats, Floats, Floats]:
        """A sound is present if any audible layer has it, and absent only if all lack it."""
        total = np.full(self.frames, noise_power + 1e-12, np.float32)
        for layer in layers:
            total[layer.at :][: len(layer.power)] += layer.power
        target = np.zeros((self.frames, len(self._targets.tree)), np.float32)
        unknown: Mask = np.zeros(target.shape, bool)
        teacher = np.zeros((self.frames // TEACHER_HOP, yamnet.CLASSES + yamnet.EMBEDDING), "f4")
        for layer in layers:
            span = slice(layer.at, layer.at + len(layer.power))
            share = 10 * np.log10(layer.power / total[span] + 1e-9)
            scores, open_nodes = self._targets(layer.sound, layer.start + np.arange(len(share)))
            active = layer.active if layer.sound.order.events is None else 1
            weight = active * np.clip((share + 20) / 10, 0, 1)
            np.maximum(target[span], scores * weight[:, None], out=target[span])
            unknown[span] |= open_nodes
            self._add_teacher(teacher, layer, total)
        # A sound outlasts its last loud frame a little, as it does in a room.
        target = trailing_max(target, 2)
        return target, (~unknown | (target > 0.5)).astype(np.float32), teacher

    def _add_teacher(self, out: Floats, layer: _Layer, total: Floats) -> None:
        teacher, rows = self._targets.teacher, layer.sound.teacher
        if teacher is None:
            return
        for hop in range(layer.at // TEACHER_HOP, len(out)):
            end = (hop + 1) * TEACHER_HOP
            own = layer.power[max(0, end - 2 * TEACHER_HOP - layer.at) : end - layer.at]
            if len(own) < min(4, len(layer.power)):
                continue
            share = own.sum() / total[max(0, end - 2 * TEACHER_HOP) : end].sum()
            # The take's first window ends nine frames into it.
            row = rows[min(max(0, round((layer.start + end - layer.at - 9) / 6)), len(rows) - 1)]
            values = np.concatenate(
                [
                    teacher.probability[row[: yamnet.CLASSES]],
                    row[yamnet.CLASSES :] / np.float32(255),
                ]
            )
            np.maximum(out[hop], values * min(1, 2 * share**0.5), out=out[hop])
