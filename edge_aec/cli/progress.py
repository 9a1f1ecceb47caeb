"""The bar on a terminal that shows how far a long job on files has come."""

import mmap
import os
import sys
import time
from collections.abc import Generator, Sequence
from contextlib import closing

import numpy as np

from edge_aec.audio.source import Block, Source
from edge_aec.cli.status import ERASE

_DELAY_SECONDS = 1.0  # a shorter job shows none
_REDRAW_SECONDS = 0.2


class ProgressBar:
    """Weighs files by their size. Its counts are shared with forks, each of which can draw it."""

    def __init__(self, paths: Sequence[str]) -> None:
        sizes = {path: os.path.getsize(path) for path in paths if os.path.isfile(path)}
        self._places = {path: place for place, path in enumerate(sizes)}
        self._sizes = np.array([*sizes.values()], float)
        self._is_on = sys.stderr.isatty() and bool(self._sizes.sum())
        self._began = time.monotonic()
        shared = np.frombuffer(mmap.mmap(-1, 8 * (len(sizes) + 1)), float)
        self._drawn_at = shared[:1]
        self._done = shared[1:]  # the share of each file

    def watching(self, source: Source) -> Source:
        """Return a source that moves the bar as it is read."""
        return (
            _WatchedSource(source, self) if self._is_on and source.name in self._places else source
        )

    def advance(self, path: str, share: float) -> None:
        self._done[self._places[path]] = min(1, share)
        now = time.monotonic()
        if now >= max(self._began + _DELAY_SECONDS, self._drawn_at[0] + _REDRAW_SECONDS):
            from tqdm import tqdm

            self._drawn_at[0] = now
            width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
            layout = "{percentage:3.0f}% [{bar}] {elapsed}, {remaining} to go"
            done = self._done @ self._sizes / self._sizes.sum()
            bar = tqdm.format_meter(
                done, 1, now - self._began, width, ascii=" #", bar_format=layout
            )
            print(ERASE + bar, end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._drawn_at[0]:
            print(ERASE, end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        self.clear()


class _WatchedSource:
    live = False

    def __init__(self, source: Source, bar: ProgressBar) -> None:
        self.name = source.name
        self._source = source
        self._bar = bar

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        """Yield the blocks. Only a file that takes a while is asked for its length."""
        ask_at = time.monotonic() + _DELAY_SECONDS / 2
        heard = 0.0
        length = None
        try:
            with closing(self._source.blocks(seconds)) as blocks:
                for block in blocks:
                    yield block
                    heard += (block.dropped + len(block.samples)) / block.rate
                    if length is None and time.monotonic() > ask_at:
                        from edge_aec.recordings.metadata import read_metadata

                        length = read_metadata(self.name).seconds or np.inf
                    if length:
                        self._bar.advance(self.name, heard / length)
        finally:
            self._bar.advance(self.name, 1)
