"""Parses the command line and turns expected failures into one line and an exit code."""

import argparse
import gc
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from edge_aec import __version__
from edge_aec.errors import AudioError, EdgeAecError
from edge_aec.utils.urls import scrub

COMMANDS = (
    "setup",
    "test",
    "listen",
    "detect",
    "tag",
    "labels",
    "devices",
    "doctor",
    "bench",
    "teach",
    "report",
    "unpublish",
    "train",
    "evaluate",
    "export",
)
log = logging.getLogger("edge_aec")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"edge-aec: {scrub(message)}; see `{self.prog} --help`\n")


def build_parser(names: Sequence[str] = COMMANDS) -> argparse.ArgumentParser:
    parser = _Parser(prog="edge-aec", description="Hear household sounds, on the device.")
    parser.add_argument("--version", action="version", version=f"edge-aec {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in names:
        module = import_module(f"edge_aec.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    """Parse the arguments, importing only the named command. Files may also follow options."""
    parser = build_parser([name for name in arguments[:1] if name in COMMANDS] or COMMANDS)
    options, rest = parser.parse_known_args(arguments)
    if rest and hasattr(options, "files") and not any(word.startswith("-") for word in rest):
        options.files = [*options.files, *rest]
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    owns_process = arguments is None
    arguments = sys.argv[1:] if arguments is None else arguments
    gc.set_threshold(50_000)  # imports make few cycles, and looking for them slows the start
    options = _parse(arguments)
    # NumPy's thread pool costs more to start than it could ever save on matrices this small.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A file name that is not UTF-8 goes out as it came in.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", line_buffering=True)
    # PortAudio points descriptor 2 at /dev/null while it starts, and can hang there.
    with open(os.dup(2), "w", errors="backslashreplace") as stderr:
        handler = logging.StreamHandler(stderr)
        wipe = "\r\x1b[K" if stderr.isatty() else ""  # the status line may be showing
        handler.setFormatter(logging.Formatter(f"{wipe}edge-aec: %(message)s"))
        log.handlers = [handler]
        log.propagate = False
        log.setLevel(logging.INFO)
        code = _run(options)
    if (
        owns_process
        and arguments[0] in ("listen", "setup", "test")
        and threading.active_count() > 1
    ):
        # The page's threads, or a sink that hangs, still hold the resampler, and Python's own
        # exit would have its library print a page of leaks. Every line is written by now.
        os._exit(code)
    return code


def _run(options: argparse.Namespace) -> int:
    try:
        return int(options.run(options))
    except EdgeAecError as error:
        log.error("%s", error)
        return 1 if isinstance(error, AudioError) else 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the flush at exit fails again
        if isinstance(error, BrokenPipeError):  # as `| head` does
            return 0
        log.error("%s: %s; check the path and the disk", error.filename or "output", error.strerror)
        return 1
