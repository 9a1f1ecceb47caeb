"""From the data that a run is given to its clips, targets and batches."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from edge_aec.errors import ConfigError, printable
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.data import cache
from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.crops import CropDataset
from edge_aec.lab.data.probe_examples import with_probe
from edge_aec.lab.data.render import SYNTHETIC, RenderJob
from edge_aec.lab.data.soundscapes import SoundscapeMixer
from edge_aec.lab.data.targets import Targets
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.manifest import write_manifest
from edge_aec.lab.datasets.selection import filter_clips
from edge_aec.lab.datasets.splits import hide_labels, hold_out, select_split
from edge_aec.lab.frames import FRAME
from edge_aec.lab.teachers.base import Teacher
from edge_aec.lab.training.batches import BatchDataset
from edge_aec.lab.training.recipe import Recipe
from edge_aec.ontology import Tree

SPLIT_FILE = "split.tsv"
SKIPPED_FILE = "skipped.txt"
_NAMED = 10  # skipped files that are also logged
log = logging.getLogger(__name__)


def choose_clips(
    given: Sequence[Clip], whole: Tree, recipe: Recipe
) -> tuple[list[Clip], list[Clip]]:
    """Give the clips to train on, and those that `hold_out` took from them."""
    clips = filter_clips(select_split(given, "train"), whole, recipe.data)
    held_out = []
    if recipe.data.hold_out:
        divided = hold_out(clips, recipe.data.hold_out)
        clips = select_split(divided, "train")
        held_out = [clip for clip in divided if clip.split != "train"]
    if not clips:
        raise ConfigError("no clip of the recipe's sounds is in the train split; add some")
    return hide_labels(clips, recipe.data.label_fraction, recipe.run.seed), held_out


def out_of_source_clips(given: Sequence[Clip], whole: Tree, recipe: Recipe) -> list[Clip]:
    """Give the validation clips of the sources that have no training clip."""
    trained_on = {clip.source for clip in given if clip.split == "train"}
    others = [clip for clip in given if clip.source not in trained_on]
    return filter_clips(select_split(others, "validation"), whole, recipe.data)


def write_split(clips: Sequence[Clip], out: Path) -> None:
    if held := sum(clip.split != "train" for clip in clips):
        write_manifest(out / SPLIT_FILE, clips)
        log.info("held out %d clips; give %s to export and evaluate", held, out / SPLIT_FILE)
    else:
        log.warning("nothing is held out for evaluation, as no label has a second recording")


def prepare(
    jobs: Sequence[RenderJob], teacher: Teacher | None, cache_dir: Path, out: Path
) -> list[CachedClip]:
    """Cache every clip, and count and list those that cannot be read."""
    gone = {job.path for job in jobs if job.path and not job.path.exists()}
    skipped = [printable(f"{path}: no such file; check the path") for path in sorted(gone)]
    clips, unreadable = cache.prepare([x for x in jobs if x.path not in gone], teacher, cache_dir)
    skipped += unreadable
    listing = out / SKIPPED_FILE
    listing.write_text("".join(f"{line}\n" for line in skipped), encoding="utf-8")
    if all(clip.job.source == SYNTHETIC for clip in clips):
        cause = "every clip is silent; check the recordings"
        if skipped:
            cause = f"{len(skipped)} are listed in {listing}, the first being {skipped[0]}"
        raise ConfigError(f"none of the clips can be used: {cause}")
    for line in skipped[:_NAMED]:
        log.warning("skipped %s", line)
    hours = sum(len(clip.audio) for clip in clips) * FRAME / SAMPLE_RATE / 3600
    where = f", listed in {listing}" if skipped else ""
    log.info("%d clips, %.1f hours; %d files skipped%s", len(clips), hours, len(skipped), where)
    return clips


def make_targets(
    clips: Sequence[CachedClip], tree: Tree, recipe: Recipe, teacher: Teacher | None
) -> Targets:
    """Correct the teacher, and check that there is something to learn."""
    teacher = teacher and with_probe(teacher, clips, tree, recipe.data)
    targets = Targets(clips, tree, recipe.data, teacher)
    loss = recipe.loss
    if not (targets.masks.labelled.any() or teacher or loss.simclr or loss.apc or loss.anchor):
        raise ConfigError("no clip has a label; add a folder for each sound, or give --teacher")
    return targets


def make_batches(
    clips: Sequence[CachedClip],
    targets: Targets,
    recipe: Recipe,
    data: Sequence[Path],
    mistakes: Mapping[CachedClip, Floats],
) -> BatchDataset:
    """Soundscapes use the impulse responses beside the first of `data` that has any."""
    if recipe.clips:
        return BatchDataset(CropDataset(clips, targets, recipe.clips), targets, recipe)
    beside = [(path if path.is_dir() else path.parent) / "impulse_responses" for path in data]
    responses = next(filter(Path.is_dir, beside), None)
    mixer = SoundscapeMixer(clips, targets, recipe.scenes, responses, mistakes)
    return BatchDataset(mixer, targets, recipe)
