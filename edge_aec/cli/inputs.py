"""Turns the names on a command line into sources."""

import argparse
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from threading import Event
from typing import TypeVar

from edge_aec.audio.files import audio_under
from edge_aec.audio.source import Source
from edge_aec.cli.parallel import in_order
from edge_aec.cli.progress import ProgressBar
from edge_aec.config import BoardConfig, SourceConfig
from edge_aec.errors import AudioError, ConfigError, printable
from edge_aec.service.sources import make_source
from edge_aec.utils.urls import is_url

T = TypeVar("T")
log = logging.getLogger(__name__)


class FileInputs:
    """The files that a command line names, with those in its folders."""

    def __init__(self, options: argparse.Namespace) -> None:
        if options.jobs is not None and options.jobs < 1:
            raise ConfigError(f"--jobs is {options.jobs}; give 1 or more")
        if any(map(is_url, options.files)):  # not repeated in the message: it may hold a password
            raise ConfigError("a URL is no file; use `edge-aec listen --input URL`")
        self.paths: list[str] = []
        self._options = options
        self._has_failed = False
        self._progress = ProgressBar([])
        for name in options.files:
            passed_over = list[str]()
            found = list(audio_under(name, passed_over)) if os.path.isdir(name) else [name]
            self.paths += found
            if not found:
                self._fail(f"{name}: no audio files in this folder; name the files themselves")
            elif passed_over:
                log.warning("%s: %s", printable(name), _count(passed_over))

    def open(self, path: str) -> Source:
        options = self._options
        described = SourceConfig(
            input=path, channel=options.channel, rate=options.rate, channels=options.channels
        )
        return self._progress.watching(make_source(described, BoardConfig(), live=False))

    def run(
        self,
        job: Callable[[str], Iterable[T | AudioError]],
        show: Callable[[T], None],
        stop: Event,
        firsts: Sequence[str] | None = None,
    ) -> int:
        """Run a job on each path, and return the exit code. A bad file does not stop the rest.

        A job may read several files, and yield their errors. `firsts` then names each job's first.
        """
        self._progress = ProgressBar(self.paths)
        jobs = in_order(job, self.paths if firsts is None else firsts, self._options.jobs, stop)
        with closing(self._progress), closing(jobs):
            for results in jobs:
                try:
                    for result in results:
                        self._progress.clear()
                        if isinstance(result, AudioError):
                            self._fail(str(result))
                        else:
                            show(result)
                except AudioError as error:
                    self._fail(str(error))
                if stop.is_set():
                    raise KeyboardInterrupt
        return 1 if self._has_failed else 0

    def _fail(self, message: str) -> None:
        log.error("%s", message)
        self._has_failed = True


def for_each_file(
    options: argparse.Namespace,
    job: Callable[[Source], Iterable[T]],
    show: Callable[[T], None],
    stop: Event,
) -> int:
    inputs = FileInputs(options)
    return inputs.run(lambda path: job(inputs.open(path)), show, stop)


def _count(passed_over: list[str]) -> str:
    """Say how many names of each kind were passed over."""
    kinds = Counter(
        "hidden" if name.startswith(".") else os.path.splitext(name)[1].lower() or "with no suffix"
        for name in passed_over
    )
    commonest = ", ".join(f"{count} {printable(kind)}" for kind, count in kinds.most_common(5))
    return f"passed over {len(passed_over)} ({commonest}); to read one of them, name it"
