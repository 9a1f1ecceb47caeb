"""The windows of everyday sound that ship with the bundled network, as negative examples."""

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edge_aec.errors import ModelError
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.fewshot.background import BUNDLED_BACKGROUND
from edge_aec.fewshot.scorer import unit
from edge_aec.lab.adaptation.windows import GAINS_DB, Embedder
from edge_aec.lab.datasets.clip import Clip, read_start
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.model.model import Model
from edge_aec.ontology import ASSETS
from edge_aec.synthesis import GENERATORS, tones

BUNDLED_NEGATIVES = ASSETS / "negatives.npz"
_WINDOWS = 6000
_CLIPS = 3000
_SYNTHESIZED = 15  # of each kind
_ROOMS = 40
_LONGEST = 5 * SAMPLE_RATE
_LEVELS = 15  # on each side of zero, in the stored file
# People add sounds that are like these, so these are the negatives that teach most.
_DOMESTIC = {"appliance", "household", "water", "door", "glass", "tools"}
_DOMESTIC_WEIGHT = 5


def read_negatives() -> Floats:
    """Return the windows. Those of one recording follow one another."""
    with np.load(BUNDLED_NEGATIVES) as stored:
        if stored["background"] != _background_checksum():
            raise ModelError(
                f"{BUNDLED_NEGATIVES}: made for another network; install edge-aec again"
            )
        return unit(stored["windows"].astype(np.float32))


def write_negatives(clips: Sequence[Clip], path: Path = BUNDLED_NEGATIVES) -> None:
    """Draw the windows from training clips, synthesized sounds and empty rooms."""
    rng = np.random.default_rng(0)
    model = Model.load()
    found = Embedder(model).stream(_everyday(model, clips, rng))
    kept = found[np.sort(rng.permutation(len(found))[:_WINDOWS])]
    rounded = np.round(kept * (_LEVELS / np.abs(kept).max(axis=1, keepdims=True))).astype(np.int8)
    np.savez_compressed(path, windows=rounded, background=_background_checksum())


def _everyday(model: Model, clips: Sequence[Clip], rng: np.random.Generator) -> Iterator[Floats]:
    labels = LabelMap(model.tree)
    roots = ({model.tree.paths[label][0] for label in labels(clip)} for clip in clips)
    weights = np.array([_DOMESTIC_WEIGHT if own & _DOMESTIC else 1 for own in roots])
    chosen = rng.choice(len(clips), min(_CLIPS, len(clips)), False, weights / weights.sum())
    for place in np.sort(chosen):
        yield read_start(clips[place], _LONGEST) * np.float32(10 ** (rng.uniform(*GAINS_DB) / 20))
    for generate in [*GENERATORS.values()] * _SYNTHESIZED:
        wave = tones.normalise(generate(rng)[:_LONGEST])
        wave = tones.reverberate(rng, wave, rng.uniform(0.2, 0.6), rng.uniform(0.2, 1))
        wave += tones.noise(rng, len(wave), 1) * 10 ** rng.uniform(-3.5, -1.5)
        yield (wave * 10 ** rng.uniform(-1.7, -0.5)).astype(np.float32)
    for level in (0, *np.geomspace(1e-5, 3e-3, _ROOMS)):
        yield (level * tones.noise(rng, _LONGEST, rng.uniform(0, 2))).astype(np.float32)


def _background_checksum() -> int:
    """Identify the statistics with which the windows are whitened."""
    return zlib.crc32(BUNDLED_BACKGROUND.read_bytes())
