"""Rests the network while the room is steady. docs/speed.md gives the rules and their reasons."""

from collections import deque
from collections.abc import Sequence
from functools import cache

import numpy as np

from edge_aec.decoding.rules import Rule
from edge_aec.features import Floats, Geometry, mel_filters
from edge_aec.model.backend import BackendSession, Outputs

_LEARN_STEPS = 12  # the background is the mean of this many steps that are all alike
_HANGOVER_STEPS = 6  # the network runs on for this long after a change
_CONTEXT_STEPS = 2  # that were skipped, and that it hears before it resumes
_LONGEST_REST_STEPS = 31
_IDLE_STEPS = 12  # in which every score must be low, since that of a long sound can dip
_IDLE_SHARE = 0.25  # of a threshold: half the score at which a sound becomes active
_DEVIATIONS = 4.5  # standard deviations of steady noise that make a change
_WANDER = 0.04  # a share of its power by which a steady sound's level may wander besides
_POOLS = (1, 4, 16)  # bands that are tested together, since faint sounds can be wide


class ChangeDetector:
    """Tells which steps differ from the room's background in any band, up or down.

    The tolerance is that of random noise and is never learnt, so talk cannot widen it.
    """

    def __init__(self, geometry: Geometry) -> None:
        self._tests = _tests(geometry)
        self._window = np.empty((_LEARN_STEPS, 1, geometry.features.bins), np.float32)
        self._sum = np.ones((1, geometry.step_features), np.float32)
        self.reset()

    def reset(self) -> None:
        self._background: Floats | None = None
        self._filled = 0
        self._has_changed = False

    def push(self, features: Floats) -> list[bool]:
        """Take features of shape (steps, frames, bins), and tell for each step if it differs."""
        levels = np.cbrt(self._sum @ np.exp(features))  # a power's cube root is nearly normal
        changes: list[bool] = []
        while len(changes) < len(levels):
            part = levels[len(changes) : len(changes) + _LEARN_STEPS - self._filled]
            found = self._differ(part, self._background)
            changes += found
            self._has_changed = self._has_changed or any(found)
            self._window[self._filled : self._filled + len(part)] = part
            self._filled += len(part)
            if self._filled == _LEARN_STEPS:
                self._learn()
        return changes

    def _differ(self, levels: Floats, background: Floats | None) -> list[bool]:
        """Test each step by itself, so that the cutting of the input cannot change one bit."""
        if background is None:
            return [True] * len(levels)
        deviations = (levels / background - 1) @ self._tests
        return [worst > 1 for worst in np.maximum.reduce(np.abs(deviations), (1, 2)).tolist()]

    def _learn(self) -> None:
        """Follow the room only after a change, so that no sound can fade in unheard."""
        if self._has_changed:
            mean = np.add.reduce(self._window) / _LEARN_STEPS
            if not any(self._differ(self._window, mean)):
                self._background = mean
        self._filled = 0
        self._has_changed = False


class RestingSession:
    """A network's session that repeats its last scores while nothing changes and nothing sounds."""

    def __init__(self, network: BackendSession, geometry: Geometry, rules: Sequence[Rule]) -> None:
        self.skipped_steps = 0
        self._network = network
        self._changes = ChangeDetector(geometry)
        self._idle_levels = np.array([_IDLE_SHARE * rule.threshold for rule in rules], np.float32)
        self._context = deque[Floats](maxlen=_CONTEXT_STEPS)
        self._last: Outputs  # the first steps always run
        self._recent = deque[Floats](maxlen=_IDLE_STEPS)  # fine scores, a step or more in each
        self._held: dict[int, Outputs] = {}  # the last step's outputs, by how often they repeat
        self._owed = 0  # steps that must still run
        self._rested = 0

    def __call__(self, features: Floats) -> Outputs:
        due = []
        for has_changed in self._changes.push(features):
            self._owed = _HANGOVER_STEPS + 1 if has_changed else max(0, self._owed - 1)
            due.append(self._owed > 0)
        parts = []
        start = 0
        while start < len(due):
            end = start + 1
            while end < len(due) and due[end] == due[start]:
                end += 1
            if due[start]:
                if self._context:  # a sound can begin faintly
                    self._network(np.stack(self._context))
                parts.append(self._run(features[start:end]))
            elif self._may_rest():
                end = min(end, start + _LONGEST_REST_STEPS - self._rested)
                parts.append(self._rest(features[start:end]))
            else:
                parts.append(self._run(features[start : start + 1]))
            start += len(parts[-1].fine)
        if len(parts) == 1:
            return parts[0]
        return Outputs(*map(np.concatenate, zip(*parts, strict=True)))

    def reset(self) -> None:
        self._network.reset()
        self._changes.reset()
        self._context.clear()

    def _may_rest(self) -> bool:
        if self._rested:
            return self._rested < _LONGEST_REST_STEPS
        return not (np.concatenate(self._recent)[-_IDLE_STEPS:] >= self._idle_levels).any()

    def _run(self, features: Floats) -> Outputs:
        self._context.clear()
        self._held.clear()
        self._rested = 0
        self._last = self._network(features)
        self._recent.append(self._last.fine)
        return self._last

    def _rest(self, features: Floats) -> Outputs:
        steps = len(features)
        self._context.extend(features)
        self._rested += steps
        self.skipped_steps += steps
        if steps not in self._held:
            self._held[steps] = Outputs(*(x[-1:].repeat(steps, 0) for x in self._last))
        return self._held[steps]


@cache
def _tests(geometry: Geometry) -> Floats:
    """Return (bins, tests), which turns the bands' relative changes into shares of a tolerance."""
    spec = geometry.features
    leakage = np.abs(np.fft.fft(np.hanning(spec.window), spec.fft)) ** 2
    offsets = np.arange(spec.fft // 2 + 1)
    responses = leakage[np.abs(offsets[:, None] - offsets)] @ mel_filters(spec)
    responses /= responses.sum(axis=0)
    bands = np.arange(spec.bins)
    pools = np.array(
        [
            (first <= bands) & (bands < first + size)
            for size in _POOLS
            for first in range(0, spec.bins, size)
        ]
    ).T
    means = pools / pools.sum(axis=0)
    # The power of noise has a relative variance of one over its bandwidth times its duration.
    variances = ((responses @ means) ** 2).sum(axis=0) * spec.fft / geometry.step
    tolerances = _DEVIATIONS * np.sqrt(variances + _WANDER**2) / 3
    return np.ascontiguousarray(means / tolerances, np.float32)
