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

_VARIANTS, _PROTOTYPES = 4, 3
# Similarities, chosen on validation audio. docs/teaching.md says what each is for.
_LOWEST = 0.45
_AGREEMENTS, _THRESHOLDS = (0.73, 0.83, 0.93), (_LOWEST, 0.54, 0.72)
_ABOVE_CENTRES, _ABOVE_RECORDED = 0.17, 0.04
_UNLIKE, _SAME = 0.33, 0.75
_COUNTER_SPAN, _COUNTER_PROTOTYPES = 3, 12


def similarity(directions: Floats, prototypes: Floats) -> Floats:
    """The cosine of each window with its nearest prototype."""
    return (directions @ prototypes.T).max(axis=1)


class _EmbeddedExample(NamedTuple):
    steps: Floats  # whitened
    sounding: NDArray[np.bool_]

    def windows(self, span: int, share: float) -> tuple[Floats, Floats]:
        """Those that hold this share of the most sound that any does, and how far in each is."""
        held = np.convolve(self.sounding, np.ones(span), "valid")
        chosen = np.flatnonzero((held >= share * held.max()) & (held >= held.max() / span))
        return windows(self.steps, span)[chosen], np.linspace(0, 1, len(chosen), dtype=np.float32)

    def likeness(self, span: int, prototypes: Floats) -> float:
        return float(similarity(windows(self.steps, span), prototypes).max())


class PrototypeFitter:
    def __init__(self, model: Model, background: BackgroundStats) -> None:
        self._model, self._space = model, Whitener(background)
        self._centres = background.centres.values()

    def learn(self, sound: CustomClass, recorded: Floats | None = None) -> CustomClass:
        """`recorded` are the traits of the user's own background."""
        counter = [self._takes(example) for example in sound.counter_examples]
        if not sound.examples:
            prototypes = _all_through(counter, _COUNTER_SPAN)
            return replace(
                sound, span=_COUNTER_SPAN, threshold=_SAME, counter_moments=Matrix.of(prototypes)
            )
        takes = [self._takes(example) for example in sound.examples]
        length = np.median([np.ptp(np.flatnonzero(own[0].sounding)) + 2 for own in takes])
        span = int(np.clip(length, 2, LONGEST_SPAN))
        prototypes, agreement = _prototypes(takes, span), _agreement(sound.examples, takes, span)
        lowest = sound.lowest
        if recorded is not None:
            heard = similarity(windows(self._space.whiten(recorded), span), prototypes)
            lowest = max(lowest, float(heard.max(initial=0)) + _ABOVE_RECORDED)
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
            own, others = (Matrix.of(_all_through(x, span)) for x in (takes, counter))
            sound = replace(sound, own_moments=own, counter_moments=others)
            _check_apart(sound, takes)
        return sound

    def _takes(self, example: Example) -> list[_EmbeddedExample]:
        """As it was recorded, and then shifted, with echoes, noise and other levels."""
        step, rng = self._model.spec.step, np.random.default_rng(len(example.s16le))
        recorded, takes = samples_of(example), []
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
            takes.append(_EmbeddedExample(self._space.whiten(steps), within))
        return takes


def _prototypes(
    takes: Sequence[Sequence[_EmbeddedExample]],
    span: int,
    share: float = 0.8,
    count: int = _PROTOTYPES,
) -> Floats:
    found = (take.windows(span, share) for own in takes for take in own)
    directions, places = map(np.concatenate, zip(*found, strict=True))
    return unit(clusters(directions[places.argsort(kind="stable")], count))


def _all_through(takes: Sequence[Sequence[_EmbeddedExample]], span: int) -> Floats:
    """A counter-example must be known from its first step to its last, or that part would fire."""
    return np.concatenate([_prototypes([own], span, 0, _COUNTER_PROTOTYPES) for own in takes])


def _agreement(
    examples: Sequence[Example], takes: list[list[_EmbeddedExample]], span: int
) -> float:
    """How like the others an example usually is."""
    scores = []
    for left_out, own in enumerate(takes):
        others = _prototypes(takes[:left_out] + takes[left_out + 1 :], span)
        scores.append(float(np.median([take.likeness(span, others) for take in own])))
    usual = float(np.median(scores))
    if usual < _LOWEST:
        raise AudioError(
            "the examples do not sound alike; give recordings of one and the same sound"
        )
    if odd := [
        x.name for x, y in zip(examples, scores, strict=True) if y < max(_UNLIKE, 0.6 * usual)
    ]:
        raise AudioError(
            f"{', '.join(odd)}: unlike the other examples; leave it out or record it again"
        )
    return usual


def _check_apart(sound: CustomClass, takes: list[list[_EmbeddedExample]]) -> None:
    """Each example must still be found when the others alone speak for it."""
    found = 0
    for left_out, (take, *_) in enumerate(takes):
        others = _all_through(takes[:left_out] + takes[left_out + 1 :], sound.span)
        directions = windows(take.steps, sound.span)
        sets = sound.prototypes.values(), others, sound.counter_moments.values()
        likeness, own, counter = (similarity(directions, x) for x in sets)
        found += bool(((likeness > sound.threshold) & (own > counter)).any())
    if 2 * found <= len(takes):
        raise AudioError(
            f"a counter-example sounds just like {sound.name}, which would be lost; leave it out"
        )
