"""Train a model from a recipe."""

import argparse
import logging
from pathlib import Path
from typing import Any

from edge_aec.cli.options import needs_extra
from edge_aec.errors import ConfigError

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recipe", type=Path, metavar="RECIPE", help="a TOML file, such as recipes/home.toml")
    several: dict[str, Any] = {"action": "append", "default": []}
    add("--data", type=Path, required=True, help="a folder or a table; may be repeated", **several)
    add("--unlabelled", type=Path, metavar="PATH", help="data whose labels are ignored", **several)
    add("--set", metavar="KEY=VALUE", help="change the recipe, as run.seed=1", **several)
    add("--out", type=Path, required=True, metavar="DIR", help="a run that is there is resumed")
    add("--teacher", type=Path, metavar="PATH", help="yamnet.tflite, to learn from")
    add("--init", metavar="CHECKPOINT", help="start from another run's weights, or `bundled`")
    add("--cache", type=Path, metavar="DIR", help="for prepared audio (default: OUT/cache)")
    add("--max-steps", type=int, metavar="N", help="stop after this step")


def run(options: argparse.Namespace) -> int:
    if options.max_steps is not None and options.max_steps < 1:
        raise ConfigError(f"--max-steps is {options.max_steps}; give 1 or more")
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
    log.info("next: edge-aec export %s --out model.tflite", options.out)
    return 0
