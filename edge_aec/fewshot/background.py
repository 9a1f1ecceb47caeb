"""The statistics of everyday sound that taught sounds are measured against."""

from collections.abc import Iterable

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_aec.errors import ConfigError, ModelError
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.fewshot.format import BackgroundStats, Matrix
from edge_aec.fewshot.scorer import Whitener, embedding_features, unit, windows
from edge_aec.model.model import Model
from edge_aec.ontology import ASSETS
from edge_aec.streaming.scorer import Scorer
from edge_aec.synthesis import tones

BUNDLED_BACKGROUND = ASSETS / "background.msgpack"
FEWEST_MINUTES = 10
_SPAN = 4
_CENTRES = 256
_RIDGE = 0.1  # of the mean variance, so that directions of mere rounding noise are not stretched
_SAME_NETWORK = 0.99  # the two bundled files, which are rounded differently, agree more than this


def embed(model: Model, parts: Iterable[Floats]) -> Floats:
    """Return the embedding features of each step of one 16 kHz stream."""
    if not model.spec.embedding:
        raise ModelError("this model was exported without its embedding; export it again")
    scorer = Scorer(model, SAMPLE_RATE, embedding=True)
    found = [
        embedding_features(x.embedding, x.features) for part in parts for x in scorer.push(part)
    ]
    return np.concatenate(
        [np.zeros((0, model.spec.embedding + model.spec.features.bins), np.float32), *found]
    )


def background_for(model: Model, recorded: Floats | None) -> BackgroundStats:
    """Return the model's own statistics, or the bundled network's, or those of `recorded`."""
    if model.custom_scorer:
        return model.custom_scorer.classes.background
    bundled = msgspec.msgpack.decode(BUNDLED_BACKGROUND.read_bytes(), type=BackgroundStats)
    ours = _probe(model).ravel()
    theirs = bundled.probe.values().ravel()
    if ours.shape == theirs.shape and unit(ours) @ unit(theirs) > _SAME_NETWORK:
        return bundled
    if (
        recorded is None
        or len(recorded) * model.spec.geometry.step < FEWEST_MINUTES * 60 * SAMPLE_RATE
    ):
        fix = f"give {FEWEST_MINUTES} minutes or more of talk, music and home noise as --background"
        raise ConfigError(f"this is not the bundled network, so it has no statistics yet; {fix}")
    return learn_background(model, recorded)


def learn_background(model: Model, steps: Floats) -> BackgroundStats:
    means = steps[: len(steps) // _SPAN * _SPAN].reshape(-1, _SPAN, steps.shape[1]).mean(axis=1)
    variances, axes = np.linalg.eigh(np.cov(means.T))
    whitening = axes / np.sqrt(variances + _RIDGE * variances.mean() + 1e-6)
    background = BackgroundStats(
        Matrix.of(means.mean(axis=0)), Matrix.of(whitening), Matrix(), Matrix.of(_probe(model))
    )
    directions = windows(Whitener(background).whiten(means), 1)
    return replace(background, centres=Matrix.of(clusters(directions, _CENTRES)))


def clusters(directions: Floats, count: int) -> Floats:
    """Return the means of spherical k-means clusters, which start as runs in the given order."""
    members = np.arange(len(directions)) * count // len(directions)
    for _ in range(8):
        means = np.array([directions[members == k].mean(axis=0) for k in np.unique(members)])
        members = (directions @ unit(means).T).argmax(axis=1)
    return means


def _probe(model: Model) -> Floats:
    time = tones.clock(2)
    sweep = np.where(time % 0.5 < 0.3, tones.oscillator(300 + 1500 * time, [1, 0.5, 0.3]), 0)
    hum = tones.oscillator(np.full(len(time), 50.0), np.ones(150))
    return embed(model, [(0.1 * sweep + 0.0003 * hum).astype(np.float32)])[
        :, : model.spec.embedding
    ]
