"""Summarise the history: episodes, counts and lengths by day and hour."""

import argparse
import logging
import os
from datetime import date, timedelta
from pathlib import Path

from edge_aec.cli import configuration
from edge_aec.cli.options import labels
from edge_aec.errors import ConfigError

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
    add("--save-clips", type=Path, metavar="FOLDER", help="also write the clips as WAV files")
    configuration.add_config(parser)


def day(text: str) -> date:
    from edge_aec.history.clock import YEARS

    if (result := date.fromisoformat(text)).year not in YEARS:
        raise ValueError(text)
    return result


def run(options: argparse.Namespace) -> int:
    from edge_aec.history import database, render
    from edge_aec.history.clips import save_clips
    from edge_aec.history.clock import midnight, time_zone
    from edge_aec.history.report import read_report
    from edge_aec.service.state import demo_history, history_file

    if not 0 <= options.pause <= 86_400:
        raise ConfigError(f"the pause is {options.pause}; give 0 to 86400 seconds")
    zone = time_zone(options.timezone)
    first = options.since and midnight(options.since, zone)
    last = options.until and midnight(options.until + timedelta(1), zone)
    path = history_file(configuration.config(options))
    if not os.path.exists(path) and os.path.exists(demo_history(path)):
        path = demo_history(path)
        log.info("there is no real history yet, so this is the demo's")
    with database.reading(path) as connection:
        report = read_report(
            connection, zone, (first, last), options.sounds, options.source, options.pause
        )
        if folder := options.save_clips:
            if count := save_clips(connection, report, options.sounds, zone, folder):
                log.info("clips saved in %s: %d", folder, count)
            else:
                log.warning("there are no clips to save; they are kept only with --clips")
    write = {"text": render.as_text, "csv": render.as_csv, "html": render.as_page}[options.format]
    for part in write(report, f"those of {options.timezone}" if zone else "local"):
        print(part)
    return 0
