"""The two ways to label a soundscape: from its layers' clips, or by the teacher."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from edge_aec.features import Floats
from edge_aec.lab.data.layers import Layer
from edge_aec.lab.data.targets import Targets
from edge_aec.lab.teachers.base import at_frames, raise_ancestors

_AUDIBLE_DB = (-20, -10)  # a layer's target grows from nothing to full over this share of a frame
_STEADY_WINDOWS = 5  # more than a sudden sound can reach


class FrameTargets(NamedTuple):
    target: Floats  # (frames, nodes)
    loss_mask: Floats  # (frames, nodes); 0 where the target is unknown


def from_layers(
    layers: Sequence[Layer], targets: Targets, frames: int, noise_power: float
) -> FrameTargets:
    """A sound is present if any audible layer has it, and absent only if all lack it."""
    target = np.zeros((frames, len(targets.tree)), np.float32)
    unknown = np.zeros(target.shape, bool)
    for layer, weight in zip(layers, _audible(layers, frames, noise_power), strict=True):
        scores, open_nodes = targets(layer.excerpt.clip, layer.clip_frames)
        if layer.excerpt.clip.job.events is None:
            weight = weight * layer.activity
        np.maximum(target[layer.span], scores * weight[:, None], out=target[layer.span])
        unknown[layer.span] |= open_nodes
    target = _with_echo(target)
    return FrameTargets(target, (~unknown | (target > 0.5)).astype(np.float32))


def from_teacher(
    layers: Sequence[Layer], targets: Targets, window_scores: Floats, fallback: FrameTargets
) -> FrameTargets:
    """Place the teacher's scores, which are for a second at a time, on the right frames.

    What it hears steadily holds wherever any layer sounds. What rises above that goes to the
    frames in which a foreground layer sounds, so that a knock over music has the knock's timing.
    The nodes that it does not label keep the `fallback`. Over a background that is also the least
    that a node gets, since the teacher loses sounds behind talk that the student should hear.
    """
    frames = np.arange(len(fallback.target))
    anything = np.zeros((len(frames), 1), np.float32)
    foreground = np.zeros_like(anything)
    for layer in layers:
        for sounding in [anything] if layer.excerpt.in_background else [anything, foreground]:
            sounding[layer.span] = np.maximum(sounding[layer.span], layer.activity[:, None])
    steady = minimum_filter1d(window_scores, _STEADY_WINDOWS, axis=0, mode="nearest")
    steady = at_frames(steady, frames)
    rise = at_frames(window_scores, frames) - steady
    target = _with_echo(steady * anything + rise * foreground)
    target = np.where(targets.teacher_labels, target, fallback.target)
    if any(layer.excerpt.in_background for layer in layers):
        target = np.maximum(target, fallback.target)
    loss_mask = np.maximum(fallback.loss_mask, targets.teacher_labels)
    return FrameTargets(raise_ancestors(target, targets.tree), loss_mask)


def _audible(layers: Sequence[Layer], frames: int, noise_power: float) -> list[Floats]:
    """For each layer, say how far each of its frames stands out from all that sounds with it."""
    total = np.full(frames, noise_power + 1e-12, np.float32)
    for layer in layers:
        total[layer.span] += layer.power
    shares_db = (10 * np.log10(layer.power / total[layer.span] + 1e-9) for layer in layers)
    return [np.interp(share, _AUDIBLE_DB, (0, 1)).astype(np.float32) for share in shares_db]


def _with_echo(target: Floats) -> Floats:
    """Hold each value for a frame: a sound outlasts its last loud frame a little in a room."""
    held = target.copy()
    np.maximum(target[1:], target[:-1], out=held[1:])
    return held
