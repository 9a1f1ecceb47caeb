"""Turns the names on a command line into sources."""

import argparse
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from threading import Event
from typing import TypeVar

from edge_aec.audio.files import audio_under
from edge_aec.audio.source import Source
from edge_aec.cli.parallel import in_order
from edge_aec.config import BoardConfig, SourceConfig
from edge_aec.errors import AudioError, ConfigError, printable
from edge_aec.service.sources import make_source
from edge_aec.utils.urls import is_url

T = TypeVar("T")
log = logging.getLogger(__name__)


def for_each_file(
    options: argparse.Namespace,
    job: Callable[[Source], Iterable[T]],
    show: Callable[[T], None],
    stop: Event,
) -> int:
    """Run a job on each file, and return the exit code. A bad file does not stop the rest."""
    if options.jobs is not None and options.jobs < 1:
        raise ConfigError(f"--jobs is {options.jobs}; give 1 or more")
    if any(map(is_url, options.files)):  # not repeated in the message: it may hold a password
        raise ConfigError("a URL is no file; use `edge-aec listen --input URL`")

    def open_input(path: str) -> Source:
        described = SourceConfig(
            input=path, channel=options.channel, rate=options.rate, channels=options.channels
        )
        return make_source(described, BoardConfig(), live=False)

    failed = False
    paths = list[str]()
    for name in options.files:
        passed_over = list[str]()
        found = list(audio_under(name, passed_over)) if os.path.isdir(name) else [name]
        paths += found
        if not found:
            log.error("%s: no audio files in this folder; name the files themselves", name)
            failed = True
        elif passed_over:
            log.warning("%s: %s", printable(name), _count(passed_over))
    files = in_order(lambda path: job(open_input(path)), paths, options.jobs, stop)
    with closing(files):
        for results in files:
            try:
                for result in results:
                    show(result)
            except AudioError as error:
                log.error("%s", error)
                failed = True
            if stop.is_set():
                raise KeyboardInterrupt
    return 1 if failed else 0


def _count(passed_over: list[str]) -> str:
    """Say how many names of each kind were passed over."""
    kinds = Counter(
        "hidden" if name.startswith(".") else os.path.splitext(name)[1].lower() or "with no suffix"
        for name in passed_over
    )
    commonest = ", ".join(f"{count} {printable(kind)}" for kind, count in kinds.most_common(5))
    return f"passed over {len(passed_over)} ({commonest}); to read one of them, name it"
