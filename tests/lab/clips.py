"""Cached clips made of tones, and a teacher that tells them apart by pitch."""

import numpy as np

from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.render import RenderJob
from edge_aec.lab.teachers.base import raise_ancestors
from edge_aec.ontology import Tree

TREE = Tree.load()
HOP = 7680
PITCHES = {"knock": 500, "music": 2000, "fire_alarm": 5000}


def tone(label, frames):
    return np.sin(2 * np.pi * PITCHES[label] / 16_000 * np.arange(1280 * frames)).astype("f4")


def share(samples, label):
    """The part of each row's power that lies near that pitch."""
    power = np.abs(np.fft.rfft(samples)) ** 2
    hertz = np.fft.rfftfreq(samples.shape[-1], 1 / 16_000)
    return power[..., abs(hertz / PITCHES[label] - 1) < 0.1].sum(-1) / (power.sum(-1) + 1e-9)


class PitchTeacher:
    digest = "pitch"
    width = len(PITCHES)
    covers = TREE.with_ancestors(TREE.mask(PITCHES))

    def encode(self, samples):
        padded = np.pad(samples, (HOP, HOP + -len(samples) % HOP))
        windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * HOP)[::HOP]
        return np.stack([share(windows, label) > 0.02 for label in PITCHES], 1).astype(np.uint8)

    def node_scores(self, encodings):
        scores = np.zeros((len(encodings), len(TREE)), np.float32)
        scores[:, [TREE.index(label) for label in PITCHES]] = encodings
        return raise_ancestors(scores, TREE)

    def embedding(self, encodings):
        return encodings.astype(np.float32)

    distillation_targets = embedding


def cached(samples, *labels, source="a"):
    audio = (9000 * samples).astype(np.int16).reshape(-1, 1280)
    return CachedClip(RenderJob(None, source, labels), audio, PitchTeacher().encode(samples))
