"""From the data that a run is given to its batches."""

import logging
import random
from collections.abc import Sequence
from pathlib import Path

from edge_aec.errors import ConfigError, printable
from edge_aec.features import SAMPLE_RATE
from edge_aec.lab.data import cache
from edge_aec.lab.data.crops import CropDataset
from edge_aec.lab.data.render import FRAME, SYNTHETIC, RenderJob, load_teacher
from edge_aec.lab.data.soundscapes import SoundscapeMixer
from edge_aec.lab.data.targets import Targets
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.manifest import write_manifest
from edge_aec.lab.datasets.selection import filter_clips
from edge_aec.lab.datasets.splits import hide_labels, hold_out, select_split
from edge_aec.lab.training.batches import BatchDataset
from edge_aec.lab.training.recipe import Recipe
from edge_aec.ontology import Tree

SPLIT_FILE, SKIPPED_FILE = "split.tsv", "skipped.txt"
_NAMED = 10  # skipped files that are also logged
log = logging.getLogger(__name__)


def choose_clips(
    given: Sequence[Clip], whole: Tree, recipe: Recipe
) -> tuple[list[Clip], list[Clip]]:
    """The clips to train on, and those that `hold_out` took from them."""
    clips, held = filter_clips(select_split(given, "train"), whole, recipe.data), []
    if recipe.data.hold_out:
        divided = hold_out(clips, recipe.data.hold_out)
        clips, held = select_split(divided, "train"), [x for x in divided if x.split != "train"]
    if not clips:
        raise ConfigError("no clip of the recipe's sounds is in the train split; add some")
    return hide_labels(clips, recipe.data.label_fraction, recipe.run.seed), held


def write_split(clips: Sequence[Clip], out: Path) -> None:
    if held := sum(clip.split != "train" for clip in clips):
        write_manifest(out / SPLIT_FILE, clips)
        log.info("held out %d clips; give %s to export and evaluate", held, out / SPLIT_FILE)
    else:
        log.warning("nothing is held out for evaluation, as no label has a second recording")


def prepare(
    orders: Sequence[RenderJob], most: int, teacher: Path | None, cache_dir: Path, out: Path
) -> list[cache.CachedClip]:
    """Counts and lists what cannot be read. Of each kind of clip, `most` are prepared."""
    gone = {order.path for order in orders if order.path and not order.path.exists()}
    skipped = [printable(f"{path}: no such file; check the path") for path in sorted(gone)]
    orders = [order for order in orders if order.path not in gone]
    chosen = []
    for labelled in (False, True):
        places = [i for i, order in enumerate(orders) if order.labelled == labelled]
        chosen += random.Random(0).sample(places, min(most, len(places)))
    sounds, unreadable = cache.prepare([orders[i] for i in sorted(chosen)], teacher, cache_dir)
    skipped, listing = skipped + unreadable, out / SKIPPED_FILE
    listing.write_text("".join(f"{line}\n" for line in skipped), encoding="utf-8")
    if not any(sound.order.source != SYNTHETIC for sound in sounds):
        cause = "every clip is silent; check the recordings"
        if skipped:
            cause = f"{len(skipped)} are listed in {listing}, the first being {skipped[0]}"
        raise ConfigError(f"none of the clips can be used: {cause}")
    for line in skipped[:_NAMED]:
        log.warning("skipped %s", line)
    hours = sum(len(sound.audio) for sound in sounds) * FRAME / SAMPLE_RATE / 3600
    where = f", listed in {listing}" if skipped else ""
    log.info("%d takes, %.1f hours; %d files skipped%s", len(sounds), hours, len(skipped), where)
    return sounds


def make_batches(
    sounds: Sequence[cache.CachedClip],
    tree: Tree,
    recipe: Recipe,
    teacher: Path | None,
    data: Sequence[Path],
) -> BatchDataset:
    targets = Targets(sounds, tree, recipe.data, load_teacher(teacher) if teacher else None)
    loss = recipe.loss
    if not (targets.labelled.any() or teacher or loss.simclr or loss.apc or loss.anchor):
        raise ConfigError("no clip has a label; add a folder for each sound, or give --teacher")
    if recipe.clips:
        return BatchDataset(CropDataset(sounds, targets, recipe.clips), targets, recipe)
    beside = [(path if path.is_dir() else path.parent) / "impulse_responses" for path in data]
    responses = next(filter(Path.is_dir, beside), None)
    return BatchDataset(SoundscapeMixer(sounds, targets, recipe.scenes, responses), targets, recipe)
