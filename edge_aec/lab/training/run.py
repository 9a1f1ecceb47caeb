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
from edge_aec.lab.teachers.yamnet import YamnetTeacher
from edge_aec.lab.training import datamodule
from edge_aec.lab.training.distributed import check_hardware
from edge_aec.lab.training.mining import MISTAKES_FILE, mine
from edge_aec.lab.training.recipe import Recipe, read_recipe
from edge_aec.lab.training.trainer import Trainer
from edge_aec.lab.training.validation import make_validator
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
    recipe = read_recipe(recipe_path, changes)
    check_hardware(recipe.run)
    if init is None and recipe.init:
        init = BUNDLED if recipe.init == BUNDLED else recipe_path.parent / recipe.init
    _check_teacher_and_init(recipe, teacher, init)
    base = Tree.load(recipe_path.parent / recipe.tree if recipe.tree else None)
    whole = Tree([*base.nodes, *named(recipe.nodes)], base.credit)
    tree = filter_tree(whole, recipe.data)
    tree.mask([*recipe.data.focus, *recipe.data.beds, *recipe.data.from_labels])  # checks them

    given = [clip for path in data for clip in read_data(path)]
    given += [clip for path in unlabelled for clip in read_data(path, labelled=False)]
    chosen, held_out = datamodule.choose_clips(given, whole, recipe)
    jobs = cache.plan(chosen, tree, recipe.data, mixed=not recipe.clips)
    sources = tuple(sorted({job.source for job in jobs}))
    config = ModelConfig(recipe.network, FeatureSpec(), tree.nodes, tree.credit, sources)
    trainer = _make_trainer(recipe, config, out, init, distil=teacher is not None)
    last_step = min(recipe.run.steps, max_steps or recipe.run.steps)
    if trainer.step >= last_step:
        return out / FILE_NAME

    out.mkdir(parents=True, exist_ok=True)
    cache_dir = cache_dir or out / "cache"
    if recipe.data.hold_out:
        datamodule.write_split(chosen + held_out, out)
    yamnet = YamnetTeacher(teacher, tree) if teacher else None
    clips = datamodule.prepare(jobs, yamnet, cache_dir, out)
    targets = datamodule.make_targets(clips, tree, recipe, yamnet)
    if trainer.step == 0:
        (out / MISTAKES_FILE).unlink(missing_ok=True)  # of a run that saved no checkpoint
    mistakes = {}
    has_weights_to_mine = init or (out / MISTAKES_FILE).exists()
    if recipe.scenes.hard_negatives and has_weights_to_mine and not recipe.clips:
        mistakes = mine(trainer.mean_teacher, clips, targets, recipe.run, out)
    batches = datamodule.make_batches(clips, targets, recipe, data, mistakes)
    unseen = datamodule.out_of_source_clips(given, whole, recipe)
    trainer.fit(batches, last_step, make_validator(unseen, tree, recipe.data.focus, cache_dir))
    return out / FILE_NAME


def _make_trainer(
    recipe: Recipe, config: ModelConfig, out: Path, init: str | Path | None, distil: bool
) -> Trainer:
    """Resume the run in `out`, or start from the weights of `init`, or start afresh."""
    if (out / FILE_NAME).exists():
        earlier = Checkpoint.load(out)
        trainer = Trainer(recipe, config.following(earlier.description, resumed=True), distil, out)
        trainer.resume(earlier)
        log.info("resuming after step %d", trainer.step)
        return trainer
    if init is None:
        return Trainer(recipe, config, distil, out)
    start = Checkpoint.load(init)
    trainer = Trainer(recipe, config.following(start.description, resumed=False), distil, out)
    trainer.start_from(start)
    return trainer


def _check_teacher_and_init(recipe: Recipe, teacher: Path | None, init: object) -> None:
    moves_time = recipe.augment.shift or recipe.augment.time_masks
    if teacher and (recipe.clips or recipe.network.paper or moves_time):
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
