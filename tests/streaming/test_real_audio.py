"""The bundled model on recordings that it was not trained on."""

import numpy as np
import pytest
import soxr

import edge_aec
from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.lab.datasets.manifest import read_manifest
from edge_aec.lab.evaluation.clip_scores import frame_peaks
from edge_aec.lab.evaluation.home_classes import average_precisions, read_classes
from tests.helpers import detect_samples, started

# Just below the bundled model's mAP on the corpus's validation split.
LOWEST_TAG_MAP = 0.92
LOWEST_FRAME_MAP = 0.90
CHANGES = {
    "as recorded": lambda x: x,
    "30 dB quieter": lambda x: (x * 32767 * 10**-1.5).round().astype(np.int16),
    "DC offset": lambda x: 0.3 * x + np.float32(0.4),
    "left only": lambda x: np.stack([x, 0 * x], axis=1),
    "one channel of six": lambda x: np.outer(x, np.eye(6, dtype=np.float32)[4]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_barks_are_heard(barks, change):
    samples = CHANGES[change](soxr.resample(barks, 16_000, 48_000))
    assert started(detect_samples(samples, 48_000)) == {"animal", "dog", "bark"}


def test_validation_map_in_clips_and_as_one_stream(corpus, model):
    clips = [clip for clip in read_manifest(corpus) if clip.split == "validation"]
    classes = read_classes(corpus / "home_classes.tsv")
    ids = [node.audioset_id for node in model.tree.nodes]
    recordings = [read_all(AudioFile(clip.path)) for clip in clips]

    def mean_ap(scores):
        return np.mean(list(average_precisions(classes, clips, np.array(scores), ids).values()))

    tagged = mean_ap([list(edge_aec.tag(clip.path, model).values()) for clip in clips])
    apart = mean_ap([frame_peaks(model, [samples])[0] for samples in recordings])
    joined = mean_ap(frame_peaks(model, recordings))
    print(f"tag {tagged:.3f}, frames apart {apart:.3f}, frames joined {joined:.3f}")
    assert tagged >= LOWEST_TAG_MAP
    assert apart >= LOWEST_FRAME_MAP
    assert joined >= apart - 0.03
