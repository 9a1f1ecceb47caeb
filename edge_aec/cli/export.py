"""Write a training run, or the bundled model, as TFLite, ONNX or a C header."""

import argparse
from pathlib import Path

from edge_aec.cli.options import needs_extra
from edge_aec.errors import ConfigError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="RUN", help="the --out folder of `train`, or `bundled`")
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
    add(
        "--teacher",
        type=Path,
        metavar="TFLITE",
        help="YAMNet; a sound that it hears in a negative clip is not counted as false",
    )


def run(options: argparse.Namespace) -> int:
    from edge_aec.lab.adaptation.stored import is_adapted

    if options.source == "bundled" or is_adapted(Path(options.source)):
        _copy(options)
    else:
        with needs_extra("export"):
            from edge_aec.lab.exporting.run import export

            export(Path(options.source), options.out, options.recipe, options.data, options.teacher)
    print(*options.out, sep="\n")
    return 0


def _copy(options: argparse.Namespace) -> None:
    """Write a model whose network is quantised already, which needs no extra."""
    from edge_aec.lab.adaptation.stored import adapted_model
    from edge_aec.lab.exporting.formats import backend_of, write_models
    from edge_aec.model.model import Model

    if options.recipe or options.data or options.teacher:
        fix = "leave out --recipe, --data and --teacher"
        raise ConfigError(f"{options.source} has its rules already; {fix}")
    models = [
        Model.load(backend=backend)
        if options.source == "bundled"
        else adapted_model(Path(options.source), backend)
        for backend in map(backend_of, options.out)
    ]
    write_models(options.out, [model.content for model in models])
