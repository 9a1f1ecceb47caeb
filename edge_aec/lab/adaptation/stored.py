"""The folder of a run that was trained without a recipe."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from edge_aec.errors import ModelError
from edge_aec.fewshot.background import background_for
from edge_aec.fewshot.format import CustomClasses, attach, detach
from edge_aec.lab.adaptation.held_out import HeldOutScore
from edge_aec.model.model import BackendName, Model
from edge_aec.utils.files import write_whole

SOUNDS_FILE = "classifiers.sounds"
SCORES_FILE = "held_out.json"
CHECKPOINT_FILE = "checkpoint.pt"  # which a recipe's run has instead


def is_adapted(run: Path) -> bool:
    return (run / SOUNDS_FILE).is_file() and not (run / CHECKPOINT_FILE).exists()


def write_run(
    run: Path, classes: CustomClasses, scores: Mapping[str, HeldOutScore], skipped: list[str]
) -> None:
    write_whole(run / SOUNDS_FILE, attach(b"", classes))
    report = msgspec.json.encode({"format": 1, "sounds": scores, "skipped": skipped})
    write_whole(run / SCORES_FILE, msgspec.json.format(report) + b"\n")


def adapted_model(run: Path, backend: BackendName | None = None) -> Model:
    """Return the bundled model with a run's sounds."""
    bundled = Model.load(backend=backend)
    fix = "run `edge-aec train` again"
    damaged = ModelError(f"{run / SOUNDS_FILE}: damaged, or from a newer release; {fix}")
    try:
        _, classes = detach((run / SOUNDS_FILE).read_bytes())
    except ModelError as error:
        raise damaged from error
    if classes is None:
        raise damaged
    if classes.background != background_for(bundled, None):
        raise ModelError(f"{run}: it was trained on another release's network; {fix}")
    return Model.from_bytes(attach(bundled.exported, classes))
