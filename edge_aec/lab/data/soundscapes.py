"""Mixes clips into soundscapes, each a function of its random generator alone."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from edge_aec.features import SAMPLE_RATE, FeatureSpec, Floats, Lfbe
from edge_aec.lab.data import scene_targets
from edge_aec.lab.data.acoustics import Acoustics, augment_spectrum
from edge_aec.lab.data.arrangement import Arranger
from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.layers import render_layer
from edge_aec.lab.data.recipe import SceneRecipe
from edge_aec.lab.data.targets import Targets
from edge_aec.lab.frames import FRAME
from edge_aec.lab.teachers.base import HOP_FRAMES


class Soundscape(NamedTuple):
    features: Floats  # (feature frames, bins), as a microphone in a room would give them
    clean: Floats  # the samples before the room: the other view of the same soundscape
    recorded: Floats  # the samples after the room, the microphone and the noise, at full scale
    target: Floats  # (frames, nodes)
    loss_mask: Floats  # (frames, nodes); 0 where the target is unknown
    # If the teacher labelled it, its outputs for each whole window. Window k ends k + 2 hops in.
    distillation: Floats | None


class SoundscapeMixer:
    """`responses` is a folder of impulse responses, and `mistakes` are the hard negatives."""

    def __init__(
        self,
        clips: Sequence[CachedClip],
        targets: Targets,
        recipe: SceneRecipe,
        responses: Path | None,
        mistakes: Mapping[CachedClip, Floats] | None = None,
    ) -> None:
        self.lfbe = Lfbe(FeatureSpec())
        self.frames = HOP_FRAMES * round(recipe.seconds * SAMPLE_RATE / FRAME / HOP_FRAMES)
        self._samples = self.frames * FRAME + self.lfbe.spec.overlap
        self._recipe = recipe
        self._targets = targets
        self._arrange = Arranger(clips, targets, recipe, self.frames, mistakes or {})
        self._acoustics = Acoustics(self._samples, recipe, responses)

    def __call__(self, rng: Generator, teacher_labelled: bool = False) -> Soundscape:
        """Mix one soundscape. If it is `teacher_labelled`, the teacher hears it finished."""
        recipe = self._recipe
        excerpts = self._arrange(rng, teacher_labelled)
        layers = [render_layer(excerpt, self.frames) for excerpt in excerpts]
        wave = np.zeros(self._samples + FRAME, np.float32)
        for layer in layers:
            first = layer.excerpt.at * FRAME + layer.excerpt.delay
            wave[first : first + len(layer.samples)] += layer.samples
        clean = wave[: self._samples]
        noise_level = 0.0
        if rng.random() < recipe.noise:
            noise_level = 10 ** (rng.uniform(*recipe.noise_db) / 20)
        noise = noise_level * self._acoustics.noise(rng, len(clean))
        recorded = self._acoustics.apply_channel(rng, clean, noise)
        features = self.lfbe(self._acoustics.apply_gain(rng, recorded))
        features = augment_spectrum(rng, features, self.lfbe.spec)

        labels = scene_targets.from_layers(layers, self._targets, self.frames, noise_level**2)
        teacher = self._targets.teacher
        if teacher is None or not teacher_labelled:
            return Soundscape(features, clean, recorded, *labels, distillation=None)
        encodings = teacher.encode(recorded[: self.frames * FRAME])
        scores = teacher.node_scores(encodings)
        labels = scene_targets.from_teacher(layers, self._targets, scores, labels)
        distillation = teacher.distillation_targets(encodings[1:-1])
        return Soundscape(features, clean, recorded, *labels, distillation)
