"""Add your sounds to the bundled model, or train a model from a recipe."""

import argparse
import logging
from pathlib import Path
from typing import Any

from edge_aec.cli.options import needs_extra, print_columns
from edge_aec.errors import ConfigError

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    recipe = "a TOML file; without one, the data's sounds are added to the bundled model"
    add("recipe", type=Path, nargs="?", metavar="RECIPE", help=recipe)
    several: dict[str, Any] = {"action": "append", "default": []}
    add("--data", type=Path, required=True, help="a folder or a table; may be repeated", **several)
    add("--unlabelled", type=Path, metavar="PATH", help="data whose labels are ignored", **several)
    add("--parent", metavar="SOUND=PARENT", help="place a new sound in the tree", **several)
    add("--set", metavar="KEY=VALUE", help="change the recipe, as run.seed=1", **several)
    add("--out", type=Path, required=True, metavar="DIR", help="a recipe resumes the run there")
    add("--teacher", type=Path, metavar="PATH", help="yamnet.tflite, to learn from")
    add("--init", metavar="CHECKPOINT", help="start from another run's weights, or `bundled`")
    add("--cache", type=Path, metavar="DIR", help="for prepared audio (default: OUT/cache)")
    add("--max-steps", type=int, metavar="N", help="stop after this step")


def run(options: argparse.Namespace) -> int:
    if options.max_steps is not None and options.max_steps < 1:
        raise ConfigError(f"--max-steps is {options.max_steps}; give 1 or more")
    if options.recipe:
        _follow_recipe(options)
    else:
        _adapt(options)
    log.info("next: edge-aec export %s --out model.tflite", options.out)
    return 0


def _adapt(options: argparse.Namespace) -> None:
    from edge_aec.lab.adaptation.run import adapt

    for name in ("set", "teacher", "init", "cache"):
        if getattr(options, name):
            raise ConfigError(f"--{name} belongs to a recipe; give one, or leave --{name} out")
    parents = {}
    for setting in options.parent:
        sound, _, parents[sound] = setting.partition("=")
        if not parents[sound]:
            raise ConfigError(f"cannot read --parent {setting}; write it as washer=appliance")
    scores = adapt(
        options.data,
        options.out,
        unlabelled=options.unlabelled,
        parents=parents,
        max_steps=options.max_steps,
    )
    rows = [
        [label, f"{x.threshold:.2f}", f"{x.found} of {x.takes}", f"{x.mistaken} of {x.other_takes}"]
        for label, x in scores.items()
    ]
    print_columns([["Sound", "Threshold", "Held-out takes found", "Reported in others"], *rows])
    if weak := [label for label, x in scores.items() if 2 * x.found < x.takes]:
        log.warning("most takes of %s were missed; add recordings, made nearer", ", ".join(weak))


def _follow_recipe(options: argparse.Namespace) -> None:
    if options.parent:
        raise ConfigError("a recipe places its sounds under [nodes]; leave out --parent")
    with needs_extra("train"):
        from edge_aec.lab.training.run import train

        checkpoint = train(
            options.recipe,
            options.data,
            options.out,
            unlabelled=options.unlabelled,
            changes=options.set,
            teacher=options.teacher,
            cache_dir=options.cache,
            init=options.init,
            max_steps=options.max_steps,
        )
    print(checkpoint)
