"""Turn a checkpoint into int8 TFLite or ONNX files."""

import argparse
from pathlib import Path

from edge_aec.cli.options import needs_extra


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path, metavar="CHECKPOINT", help="the --out folder of `train`")
    add(
        "--out",
        type=Path,
        action="append",
        required=True,
        metavar="MODEL",
        help="a .tflite or .onnx file, or a .h file for a microcontroller; may be repeated",
    )
    add("--recipe", type=Path, metavar="TOML", help="limits and rules, such as export/home.toml")
    add(
        "--data",
        type=Path,
        action="append",
        default=[],
        help="a manifest whose validation split sets the thresholds; may be repeated",
    )


def run(options: argparse.Namespace) -> int:
    with needs_extra("export"):
        from edge_aec.lab.exporting.run import export

        export(options.checkpoint, options.out, options.recipe, options.data)
    print(*options.out, sep="\n")
    return 0
