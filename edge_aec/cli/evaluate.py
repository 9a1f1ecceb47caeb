"""Score a model on labelled data, through the code that listens."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from edge_aec.cli import options as shared
from edge_aec.errors import ConfigError

if TYPE_CHECKING:
    from edge_aec.lab.evaluation.results import Results
    from edge_aec.model.model import Model

_NAMED = 10  # skipped files that are logged; JSON and HTML list them all
log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, action="append", required=True, help="a folder or a table")
    add(
        "--split",
        choices=["train", "validation", "test", "field"],
        help="default: test, or everything if the data has no splits",
    )
    add("--html", type=Path, metavar="FILE", help="also write a report with curves and timelines")
    shared.add_selection(parser)
    shared.add_model(parser)
    shared.add_format(parser, ["json"])


def run(options: argparse.Namespace) -> int:
    with shared.needs_extra("eval"):
        from edge_aec.lab.evaluation import page
        from edge_aec.lab.evaluation.run import choose_clips, evaluate

    if options.html and not options.html.parent.is_dir():
        raise ConfigError(f"{options.html.parent}: no such folder for the report; make it first")
    model = _load(options)
    selection = shared.selection(options)
    clips = choose_clips(options.data, options.split)
    with shared.needs_extra("eval"):  # strong labels load more of it
        evaluation = evaluate(model, clips, selection)
    results = evaluation.results
    for line in results.skipped[:_NAMED]:
        log.error("skipped %s", line)
    if more := results.skipped[_NAMED:]:
        log.error("skipped %d more; --format json lists them all", len(more))
    for caution in results.cautions:
        log.warning("%s", caution)
    if options.format == "text":
        _print(results)
    else:
        print(shared.as_json(results, options.format))
    if options.html:
        title = f"{options.model or 'The bundled model'} on {', '.join(map(str, options.data))}"
        options.html.write_text(page.render(evaluation, title), "utf-8", "backslashreplace")
    return 1 if results.skipped else 0


def _load(options: argparse.Namespace) -> "Model":
    """Load a model file, or a training run. A recipe's run is scored in float."""
    from edge_aec.lab.adaptation.stored import adapted_model, is_adapted

    path = Path(options.model) if options.model else None
    if path and is_adapted(path):
        return adapted_model(path, options.backend)
    if path and (path.is_dir() or path.suffix == ".pt"):
        with shared.needs_extra("export"):
            from edge_aec.lab.exporting.run import float_model

        return float_model(path)
    return shared.load_model(options)


def _print(results: "Results") -> None:
    shared.print_columns(results.table())
    print()
    shared.print_columns(results.summary())
