"""From a recipe and manifests to a checkpoint."""

import logging
import random
from collections.abc import Sequence
from pathlib import Path

from edge_aec.data import bank
from edge_aec.data.manifest import read_manifest
from edge_aec.data.scenes import SceneMixer
from edge_aec.data.takes import FRAME, SYNTHETIC, load_teacher
from edge_aec.data.targets import Targets
from edge_aec.errors import ConfigError
from edge_aec.features import SAMPLE_RATE, FeatureSpec
from edge_aec.nn.checkpoint import FILE_NAME, Checkpoint, Description
from edge_aec.ontology import Tree
from edge_aec.settings import read_toml
from edge_aec.training.recipe import Recipe
from edge_aec.training.trainer import Trainer

log = logging.getLogger(__name__)


def train(
    recipe_path: Path,
    manifests: Sequence[Path],
    out: Path,
    *,
    teacher: Path | None = None,
    cache: Path | None = None,
    init: Path | None = None,
    max_steps: int | None = None,
) -> Path:
    """Train on the `train` split, going on from the checkpoint in `out` if there is one."""
    recipe = read_toml(recipe_path, Recipe)
    tree = Tree.load(recipe_path.parent / recipe.tree if recipe.tree else None)
    clips = [clip for path in manifests for clip in read_manifest(path) if clip.split == "train"]
    if not clips:
        raise ConfigError(f"{manifests[0]}: no row is in the train split; add some")
    orders = bank.plan(clips, tree, recipe.data)
    yamnet = load_teacher(teacher) if teacher else None
    if yamnet is None:
        log.warning(
            "no --teacher: learning from labels alone, which carries over poorly to new rooms"
        )
    sources = tuple(sorted({order.source for order in orders}))
    description = Description(recipe.network, FeatureSpec(), tree.nodes, tree.credit, sources)
    trainer = Trainer(recipe, description, distil=yamnet is not None, out=out)
    if (out / FILE_NAME).exists():
        trainer.resume(Checkpoint.load(out))
        log.info("resuming after step %d", trainer.step)
    elif init:
        trainer.start_from(Checkpoint.load(init))
    last_step = min(recipe.run.steps, max_steps or recipe.run.steps)
    if trainer.step >= last_step:
        return out / FILE_NAME

    # A trial of a few steps does not wait for hours of audio that it would never draw.
    most = max(200, 4 * last_step * recipe.run.batch * recipe.run.processes)
    if len(orders) > most:
        orders = [orders[i] for i in sorted(random.Random(0).sample(range(len(orders)), most))]
    out.mkdir(parents=True, exist_ok=True)
    sounds, unreadable = bank.prepare(orders, teacher, cache or out / "cache")
    if not any(sound.order.source != SYNTHETIC for sound in sounds):
        cause = unreadable[0] if unreadable else "every clip is silent; check the recordings"
        raise ConfigError(f"none of the clips can be used: {cause}")
    for line in unreadable:
        log.warning("skipped %s", line)
    hours = sum(len(sound.audio) for sound in sounds) * FRAME / SAMPLE_RATE / 3600
    log.info("%d takes, %.1f hours; %d files skipped", len(sounds), hours, len(unreadable))
    beside = [(path if path.is_dir() else path.parent) / "impulse_responses" for path in manifests]
    responses = next(filter(Path.is_dir, beside), None)
    targets = Targets(sounds, tree, recipe.data, yamnet)
    trainer.fit(SceneMixer(sounds, targets, recipe.scenes, responses), last_step)
    return out / FILE_NAME
