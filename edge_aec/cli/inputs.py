"""Turns the names on a command line into sources."""

import argparse
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path

from edge_aec.audio.files import AudioFile, audio_under
from edge_aec.audio.pipe import Pipe
from edge_aec.audio.source import Source
from edge_aec.errors import AudioError, ConfigError

log = logging.getLogger(__name__)


def open_input(name: str, options: argparse.Namespace, live: bool = False) -> Source:
    if re.match(r"\w+://", name):  # not repeated in the message: it may hold a password
        raise ConfigError("this release does not read URLs; pipe `ffmpeg -i URL -f wav -` to `-`")
    if name == "-" or Path(name).is_fifo():
        return Pipe(name, options.rate, options.channels, live)
    return AudioFile(name)


def for_each_file(options: argparse.Namespace, job: Callable[[Source], None]) -> int:
    """The exit code. A bad file is reported and the rest still run."""
    failed = False
    for name in options.files:
        paths = list(audio_under(name)) if os.path.isdir(name) else [name]
        if not paths:
            log.error("%s: no audio files in this folder; name the files themselves", name)
            failed = True
        for path in paths:
            try:
                job(open_input(path, options))
            except AudioError as error:
                log.error("%s", error)
                failed = True
    return int(failed)
