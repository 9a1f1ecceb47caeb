"""From examples to prototypes and a threshold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge_aec.errors import AudioError
from edge_aec.features import Floats
from edge_aec.fewshot.background import clusters, embed
from edge_aec.fewshot.examples import samples_of, sounding
from edge_aec.fewshot.format import BackgroundStats, CustomClass, Example, Matrix
from edge_aec.fewshot.scorer import LONGEST_SPAN, Whitener, unit, windows
from edge_aec.model.model import Model
from edge_aec.synthesis import tones

_VARIANTS = 4
_PROTOTYPES = 3
# Similarities, chosen on validation audio. docs/teaching.md says what each is for.
_LOWEST = 0.45
_AGREEMENTS = (0.73, 0.83, 0.93)
_THRESHOLDS = (_LOWEST, 0.54, 0.72)
_ABOVE_CENTRES = 0.17
_ABOVE_RECORDED = 0.04
_UNLIKE = 0.33
_SAME = 0.75
_COUNTER_SPAN = 3
_COUNTER_PROTOTYPES = 12


def similarity(directions: Floats, prototypes: Floats) -> Floats:
    """Return the cosine of each window with its nearest prototype."""
    return (directions @ prototypes.T).max(axis=1)


class _EmbeddedExample(NamedTuple):
    steps: Floats  # whitened
    sounding: NDArray[np.bool_]

    def windows(self, span: int, share: float) -> tuple[Floats, Floats]:
        """Return the windows with `share` of the most sound that any has, and their places."""
        held = np.convolve(self.sounding, np.ones(span), "valid")
        chosen = np.flatnonzero((held >= share * held.max()) & (held >= held.max() / span))
        return windows(self.steps, span)[chosen], np.linspace(0, 1, len(chosen), dtype=np.float32)

    def best_similarity(self, span: int, prototypes: Floats) -> float:
        return float(similarity(windows(self.steps, span), prototypes).max())


class PrototypeFitter:
    def __init__(self, model: Model, background: BackgroundStats) -> None:
        self._model = model
        self._whitener = Whitener(background)
        self._centres = background.centres.values()

    def fit(self, sound: CustomClass, recorded: Floats | None = None) -> CustomClass:
        """Work out a sound's prototypes and threshold.

        `recorded` are the embedding features of the user's own background.
        """
        counter = [self._variants(example) for example in sound.counter_examples]
        if not sound.examples:
            prototypes = _all_through(counter, _COUNTER_SPAN)
            return replace(
                sound,
                span=_COUNTER_SPAN,
                threshold=_SAME,
                negative_prototypes=Matrix.of(prototypes),
            )
        variants = [self._variants(example) for example in sound.examples]
        length = np.median([np.ptp(np.flatnonzero(own[0].sounding)) + 2 for own in variants])
        span = int(np.clip(length, 2, LONGEST_SPAN))
        prototypes = _prototypes(variants, span)
        agreement = _agreement(sound.examples, variants, span)
        lowest = sound.lowest
        if recorded is not None:
            in_background = similarity(windows(self._whitener.whiten(recorded), span), prototypes)
            lowest = max(lowest, float(in_background.max(initial=0)) + _ABOVE_RECORDED)
        everyday = float(similarity(self._centres, prototypes).max()) + _ABOVE_CENTRES
        if max(lowest, everyday) > agreement:
            cause = (
                "is in the background too" if lowest > everyday else "is too like everyday sound"
            )
            raise AudioError(
                f"{sound.name} {cause}; record it nearer, and the background without it"
            )
        usual = float(np.interp(agreement, _AGREEMENTS, _THRESHOLDS))
        sound = replace(sound, span=span, lowest=lowest, prototypes=Matrix.of(prototypes))
        sound = replace(sound, threshold=max(usual, lowest, everyday))
        if counter:
            own, others = (Matrix.of(_all_through(x, span)) for x in (variants, counter))
            sound = replace(sound, positive_prototypes=own, negative_prototypes=others)
            _check_apart(sound, variants)
        return sound

    def _variants(self, example: Example) -> list[_EmbeddedExample]:
        """Embed an example as it is, and then shifted, with echoes, noise and other levels."""
        step = self._model.spec.geometry.step
        rng = np.random.default_rng(len(example.s16le))
        recorded = samples_of(example)
        variants = []
        places = sounding(recorded)
        for variant in range(1 + _VARIANTS):
            lead = 2 * step + int(rng.integers(step))
            samples = np.pad(recorded, (lead, LONGEST_SPAN * step), "edge").astype(float)
            within = np.isin(np.arange(len(samples) // step), (lead + places) // step)
            if variant:
                level = samples[: len(within) * step].reshape(-1, step)[within].std()
                if variant % 2 == 0:
                    echo = rng.uniform(0.2, 0.6), rng.uniform(0.3, 1.2)
                    samples = tones.reverberate(rng, samples, *echo)[: len(samples)]
                noise = tones.noise(rng, len(samples), rng.uniform(0, 2))
                samples = samples + noise * level * 10 ** (-rng.uniform(8, 25) / 20)
                samples *= 10 ** rng.uniform(-0.6, 0.3)
            steps = embed(self._model, [samples.astype(np.float32)])
            variants.append(_EmbeddedExample(self._whitener.whiten(steps), within))
        return variants


def _prototypes(
    variants: Sequence[Sequence[_EmbeddedExample]],
    span: int,
    share: float = 0.8,
    count: int = _PROTOTYPES,
) -> Floats:
    found = (variant.windows(span, share) for own in variants for variant in own)
    directions, places = map(np.concatenate, zip(*found, strict=True))
    return unit(clusters(directions[places.argsort(kind="stable")], count))


def _all_through(variants: Sequence[Sequence[_EmbeddedExample]], span: int) -> Floats:
    """Make prototypes of every part of each example.

    A counter-example must be known from its first step to its last, or that part would fire.
    """
    return np.concatenate([_prototypes([own], span, 0, _COUNTER_PROTOTYPES) for own in variants])


def _agreement(
    examples: Sequence[Example], variants: list[list[_EmbeddedExample]], span: int
) -> float:
    """Return how like the others an example usually is. Raise if they are too unlike."""
    scores = []
    for left_out, own in enumerate(variants):
        others = _prototypes(variants[:left_out] + variants[left_out + 1 :], span)
        scores.append(float(np.median([variant.best_similarity(span, others) for variant in own])))
    usual = float(np.median(scores))
    if usual < _LOWEST:
        raise AudioError(
            "the examples do not sound alike; give recordings of one and the same sound"
        )
    lowest = max(_UNLIKE, 0.6 * usual)
    odd = [example.name for example, score in zip(examples, scores, strict=True) if score < lowest]
    if odd:
        raise AudioError(
            f"{', '.join(odd)}: unlike the other examples; leave it out or record it again"
        )
    return usual


def _check_apart(sound: CustomClass, variants: list[list[_EmbeddedExample]]) -> None:
    """Raise unless most examples are still found, each by the prototypes of the others."""
    found = 0
    for left_out, (variant, *_) in enumerate(variants):
        others = _all_through(variants[:left_out] + variants[left_out + 1 :], sound.span)
        directions = windows(variant.steps, sound.span)
        sets = sound.prototypes.values(), others, sound.negative_prototypes.values()
        nearest, own, counter = (similarity(directions, x) for x in sets)
        if ((nearest > sound.threshold) & (own > counter)).any():
            found += 1
    if 2 * found <= len(variants):
        raise AudioError(
            f"a counter-example sounds just like {sound.name}, which would be lost; leave it out"
        )
