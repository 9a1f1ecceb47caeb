"""Print the events in files or folders, as fast as possible."""

import argparse
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from edge_aec.cli import configuration, diary
from edge_aec.cli import options as shared
from edge_aec.cli.formats import TABLES, make_writer, without_ancestors
from edge_aec.cli.signals import stop_on_signal
from edge_aec.errors import ConfigError
from edge_aec.events import Event

if TYPE_CHECKING:
    from edge_aec.audio.source import Source


def configure(parser: argparse.ArgumentParser) -> None:
    shared.add_files(parser)
    configuration.add_config(parser)
    shared.add_selection(parser)
    shared.add_model(parser)
    shared.add_format(parser, TABLES)
    parser.add_argument(
        "--no-ancestors",
        action="store_true",
        help="in a table, leave out an event that has a more specific one within it",
    )
    diary.add_options(parser)


def run(options: argparse.Namespace) -> int:
    from edge_aec.cli.inputs import for_each_file
    from edge_aec.model.model import Model
    from edge_aec.service.sources import selection_of
    from edge_aec.streaming.listening import iter_results
    from edge_aec.streaming.selection import select
    from edge_aec.streaming.session import Session

    diary.check_options(options)
    if options.no_ancestors and options.format == "jsonl":
        raise ConfigError("JSON lines always hold the ancestors; use --format csv")
    config = configuration.config(options)
    options.jobs = config.board.jobs
    several = len(options.files) > 1 or os.path.isdir(options.files[0])
    if several and options.format == "audacity":
        raise ConfigError("Audacity labels do not name their file; give one file at a time")
    model = Model.load(config.model, backend=config.backend)
    rules = select(model, **selection_of(config))
    is_dated = options.history is not None
    write = make_writer(options.format, model.tree, with_source=several, with_time=is_dated)
    if options.no_ancestors and options.format in TABLES:
        write = without_ancestors(write)
    stop = stop_on_signal()
    if is_dated:
        return diary.run(options, config, model, rules, write, stop)

    def detect(source: "Source") -> Iterator[list[Event]]:
        results = iter_results(Session(source, model, rules), stop)
        return (result.events for result in results if result.events)

    return for_each_file(options, detect, write, stop)
