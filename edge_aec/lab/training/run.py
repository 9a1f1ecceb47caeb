"""From a recipe and data to a checkpoint."""

import logging
from collections.abc import Sequence
from pathlib import Path

from edge_aec.errors import ConfigError
from edge_aec.features import FeatureSpec
from edge_aec.lab.data import cache
from edge_aec.lab.datasets.readers import read_data
from edge_aec.lab.datasets.selection import filter_tree
from edge_aec.lab.nn.checkpoint import BUNDLED, FILE_NAME, Checkpoint, ModelConfig
from edge_aec.lab.training import datamodule
from edge_aec.lab.training.distributed import check_hardware
from edge_aec.lab.training.recipe import Recipe, read_recipe
from edge_aec.lab.training.trainer import Trainer
from edge_aec.ontology import Tree, named

log = logging.getLogger(__name__)


def train(
    recipe_path: Path,
    data: Sequence[Path],
    out: Path,
    *,
    unlabelled: Sequence[Path] = (),
    changes: Sequence[str] = (),
    teacher: Path | None = None,
    cache_dir: Path | None = None,
    init: str | Path | None = None,
    max_steps: int | None = None,
) -> Path:
    """Train on the `train` split, going on from the checkpoint in `out` if there is one."""
    recipe, folder = read_recipe(recipe_path, changes), recipe_path.parent
    check_hardware(recipe.run)
    if init is None and recipe.init:
        init = BUNDLED if recipe.init == BUNDLED else folder / recipe.init
    _check_guides(recipe, teacher, init)
    base = Tree.load(folder / recipe.tree if recipe.tree else None)
    whole = Tree([*base.nodes, *named(recipe.nodes)], base.credit)
    tree = filter_tree(whole, recipe.data)
    given = [clip for path in data for clip in read_data(path)]
    given += [clip for path in unlabelled for clip in read_data(path, labelled=False)]
    clips, held_out = datamodule.choose_clips(given, whole, recipe)
    orders = cache.plan(clips, tree, recipe.data, mixed=not recipe.clips)
    sources = tuple(sorted({order.source for order in orders}))
    earlier = Checkpoint.load(out) if (out / FILE_NAME).exists() else None
    start = earlier or (Checkpoint.load(init) if init else None)
    description = ModelConfig(recipe.network, FeatureSpec(), tree.nodes, tree.credit, sources)
    if start:
        description = description.following(start.description, resumed=bool(earlier))
    trainer = Trainer(recipe, description, distil=teacher is not None, out=out)
    if earlier:
        trainer.resume(earlier)
        log.info("resuming after step %d", trainer.step)
    elif start:
        trainer.start_from(start)
    run = recipe.run
    last_step = min(run.steps, max_steps or run.steps)
    if trainer.step < last_step:
        out.mkdir(parents=True, exist_ok=True)
        if recipe.data.hold_out:
            datamodule.write_split(clips + held_out, out)
        # A trial of a few steps does not wait for hours of audio that it would never draw.
        most = max(100, 4 * last_step * run.batch * run.processes * run.machines)
        sounds = datamodule.prepare(orders, most, teacher, cache_dir or out / "cache", out)
        trainer.fit(datamodule.make_batches(sounds, tree, recipe, teacher, data), last_step)
    return out / FILE_NAME


def _check_guides(recipe: Recipe, teacher: Path | None, init: object) -> None:
    changed = recipe.augment.shift or recipe.augment.time_masks
    if teacher and (recipe.clips or recipe.network.paper or changed):
        raise ConfigError(
            "[clips], [network.paper], shifts and time masks take no --teacher; leave it out"
        )
    if recipe.loss.anchor and not init:
        raise ConfigError("the `anchor` loss holds on to the first weights; give --init")
    if recipe.run.freeze and not init:
        log.warning("no --init, so the frozen backbone keeps its random weights")
    elif not (teacher or init or recipe.clips):
        log.warning(
            "no --teacher: learning from labels alone, which carries over poorly to new rooms"
        )
