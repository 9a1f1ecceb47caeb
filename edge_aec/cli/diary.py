"""`detect --history`: dates files, and stores what is heard in them."""

import argparse
import logging
import os
import threading
from datetime import datetime
from typing import TYPE_CHECKING

from edge_aec.cli import options as shared
from edge_aec.cli.formats import Writer
from edge_aec.errors import ConfigError, printable

if TYPE_CHECKING:
    from edge_aec.config import Config
    from edge_aec.decoding.rules import RuleSet
    from edge_aec.model.model import Model

DEFAULT_SOURCE = "recordings"
_NEED_HISTORY = "source", "start", "consecutive", "timezone", "name_format", "date_from"
log = logging.getLogger(__name__)


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a diary for `report`").add_argument
    add("--history", metavar="FILE", help="date the files, and store their events here")
    add("--clips", type=shared.labels, metavar="A,B", help="keep these sounds' audio in it too")
    add("--source", metavar="NAME", help=f"of the recorder or place (default: {DEFAULT_SOURCE})")
    add("--start", metavar="TIME", help="when the file began, as 2027-01-02T09:30:00")
    add("--consecutive", action="store_true", help="with --start: each file follows the last")
    add("--timezone", metavar="ZONE", help="of the recorder's clock (default: the system's)")
    add("--name-format", metavar="FORMAT", help="of the time in the names, as %%d-%%m-%%Y_%%H%%M")
    add("--date-from", choices=["name", "metadata"], help="use only this")


def check_options(options: argparse.Namespace) -> None:
    given = [name for name in ("clips", *_NEED_HISTORY) if getattr(options, name)]
    if given and options.history is None:
        raise ConfigError(f"--{given[0].replace('_', '-')} is for a diary; add --history FILE")
    if options.consecutive and not options.start:
        raise ConfigError("--consecutive counts from the first file's time; add --start")
    if options.source is not None and not (options.source and options.source.isprintable()):
        raise ConfigError("--source needs a name of printable characters")


def run(
    options: argparse.Namespace,
    config: "Config",
    model: "Model",
    rules: "RuleSet",
    write: Writer,
    stop: threading.Event,
) -> int:
    from edge_aec.cli.inputs import FileInputs
    from edge_aec.history.clock import local_time, time_zone
    from edge_aec.recordings.dating import DatingOptions, date_files
    from edge_aec.recordings.importing import Diary, SeriesReader
    from edge_aec.service.sources import selection_of
    from edge_aec.service.state import history_file

    zone = time_zone(options.timezone)
    start = _start(options.start)
    clips = [label.lower() for label in config.history.clips] if config.history else []
    model.tree.mask(clips)  # raises for an unknown sound
    choices = repr((selection_of(config), options.channel))
    source = options.source or DEFAULT_SOURCE
    diary = Diary(history_file(config), source, zone, model, rules, clips, choices)
    inputs = FileInputs(options)
    paths = list({os.path.realpath(path): path for path in reversed(inputs.paths)}.values())[::-1]
    dating = DatingOptions(zone, start, options.consecutive, options.name_format, options.date_from)
    files, refusals = date_files(paths, dating)
    for refusal in refusals:
        log.error("%s", refusal)
    if stop.is_set():
        raise KeyboardInterrupt
    if not files:
        return 1
    plan = diary.prepare(files)
    for refusal in plan.refusals:
        log.error("%s", refusal)
    for file in plan.known:
        log.info("%s: it is in the history already", printable(file.path))
    wanted = [file for series in plan.series for file in series]
    for file in wanted:
        when = local_time(file.start, zone).isoformat(" ", "seconds")
        log.info("%s: begins at %s, by %s", printable(file.path), when, file.evidence)
    by_first = {series[0].path: series for series in plan.series}
    reader = SeriesReader(diary, stop)
    inputs.paths = [file.path for file in wanted]
    code = inputs.run(lambda x: reader.read(by_first[x], inputs.open), write, stop, [*by_first])
    return 1 if refusals or plan.refusals else code


def _start(text: str | None) -> datetime | None:
    from edge_aec.history.clock import YEARS

    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip())
        if moment.year in YEARS and len(text.strip()) > len("2027-01-02"):
            return moment
    except ValueError:
        pass
    raise ConfigError(f"cannot read --start {printable(text)}; write it as 2027-01-02T09:30:00")
