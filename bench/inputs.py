"""The options, the audio and the taught sounds that the benchmarks share."""

import argparse
from pathlib import Path

import numpy as np

from edge_aec.benchmark import rooms
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.fewshot.enrolment import teach
from edge_aec.fewshot.examples import cut_example
from edge_aec.lab.datasets.manifest import read_manifest
from edge_aec.model.model import BUNDLED, Model
from experiments.measures import load
from tests.homes import TUNE, chime, recording

SHARED = Path(__file__).parents[2] / "shared"
_SPEECH = "/m/09x0r"
_BARK = "/m/05tny_"


def parser(usage: str | None, with_data: bool = False) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=usage)
    result.add_argument("--model", type=Path, default=BUNDLED["tflite"])
    result.add_argument("--yamnet", type=Path, default=SHARED / "peers" / "yamnet.tflite")
    result.add_argument("--corpus", type=Path, default=SHARED / "corpus")
    if with_data:
        result.add_argument("--data", type=Path, action="append", default=[], help="more clips")
    return result


def with_taught_sounds(model: Model, count: int) -> Model:
    for number in range(count):
        sound = chime([pitch * 1.1**number for pitch in TUNE])
        examples = [cut_example("", recording(sound, seed)) for seed in range(3)]
        model = teach(model, f"a{number}", examples)
    return model


def real_rooms(corpus: Path) -> dict[str, Floats]:
    """Return a minute of each room, from real recordings over synthesized room noise."""
    clips = [clip for clip in read_manifest(corpus) if clip.split == "validation"]
    bark = load(next(clip for clip in clips if _BARK in clip.labels))
    speakers = [clip for clip in clips if _SPEECH in clip.labels and clip.source == "librispeech"]
    talk = np.concatenate([load(clip) for clip in speakers[:20]])
    return {
        "quiet room": rooms.quiet_room(0.3 * bark[: 4 * SAMPLE_RATE]),
        "talk": rooms.busy_room(0.5 * talk),
    }
