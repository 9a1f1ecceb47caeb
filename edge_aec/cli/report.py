"""Summarise the history: episodes, counts and lengths by day and hour."""

import argparse
import logging
import os
import time
from datetime import date, timedelta

from edge_aec.cli import configuration
from edge_aec.cli.options import labels
from edge_aec.errors import ConfigError, suggest

_YEARS = range(2000, 2200)
log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--history", metavar="FILE", help="default: where `listen --history` writes")
    add(
        "--labels",
        dest="sounds",
        type=labels,
        metavar="A,B",
        help="these sounds (default: all that were heard)",
    )
    add("--source", metavar="NAME", help="only this one")
    add("--since", type=day, metavar="YYYY-MM-DD", help="the first day")
    add("--until", type=day, metavar="YYYY-MM-DD", help="the last day")
    add("--timezone", metavar="ZONE", help="such as Europe/London (default: the system's)")
    add("--pause", type=float, default=120, metavar="S", help="that ends an episode (default: 120)")
    add("--format", choices=["text", "csv", "html"], default="text", help="default: text")
    configuration.add_config(parser)


def day(text: str) -> date:
    if (result := date.fromisoformat(text)).year not in _YEARS:
        raise ValueError(text)
    return result


def run(options: argparse.Namespace) -> int:
    import zoneinfo

    from edge_aec.history import database, render
    from edge_aec.history.clock import midnight
    from edge_aec.history.report import read_report
    from edge_aec.service.state import demo_history, history_file

    if not 0 <= options.pause <= 86_400:
        raise ConfigError(f"the pause is {options.pause}; give 0 to 86400 seconds")
    try:
        zone = zoneinfo.ZoneInfo(options.timezone) if options.timezone else None
    except (KeyError, ValueError, OSError):
        hint = suggest(options.timezone, zoneinfo.available_timezones())
        raise ConfigError(
            f"no time zone is called {options.timezone!r}{hint}; write it as Europe/London"
        ) from None
    first = options.since and midnight(options.since, zone)
    last = options.until and min(
        midnight(options.until + timedelta(1), zone), int(1000 * time.time())
    )
    path = history_file(configuration.config(options))
    if not os.path.exists(path) and os.path.exists(demo_history(path)):
        path = demo_history(path)
        log.info("there is no real history yet, so this is the demo's")
    with database.reading(path) as connection:
        report = read_report(
            connection, zone, (first, last), options.sounds, options.source, options.pause
        )
    write = {"text": render.as_text, "csv": render.as_csv, "html": render.as_page}[options.format]
    for part in write(report, f"those of {options.timezone}" if zone else "local"):
        print(part)
    return 0
