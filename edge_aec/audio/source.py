"""What every source of audio offers."""

import sys
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from edge_aec.audio.pcm import MonoResampler, check_format
from edge_aec.errors import AudioError
from edge_aec.features import SAMPLE_RATE, Floats


class Block(NamedTuple):
    samples: NDArray[Any]  # (frames, channels); empty when a live source has nothing yet
    rate: int
    dropped: int = 0  # frames lost just before this block


BLOCK_VALUES = 1 << 17  # samples of all channels in a block of a decoded file
# A source that has to wait yields NOTHING_YET this often, so that its listener can be stopped.
POLL_SECONDS = 0.25
STALL_SECONDS = 3.0  # a live source that gives nothing for this long has failed
NOTHING_YET = Block(np.zeros((0, 1), np.float32), SAMPLE_RATE)


class Source(Protocol):
    @property
    def name(self) -> str:
        """What events give as their `source`."""

    @property
    def live(self) -> bool:
        """Whether the audio is happening now, so that events carry the time of day."""

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        """Open the source; closing the generator frees it. A live one sends every `seconds`."""


def explain_failures(blocks: Generator[Block, None, None]) -> Generator[Block, None, None]:
    """Gives a decoder's failures their messages. Decoders raise EOFError for lost audio."""
    heard = 0.0
    try:
        with closing(blocks):
            for block in blocks:
                check_format(block.rate, block.samples.shape[1], AudioError)
                heard += len(block.samples) / block.rate
                yield block
    except EOFError as error:
        message = f"truncated or damaged: {heard:.2f} s could be read; copy or export it again"
        raise AudioError(message) from error
    except OSError as error:
        raise AudioError(f"{error.strerror}; check the path") from error
    if not heard:
        raise AudioError("empty: it holds no audio; record or copy it again")


def read_all(source: Source) -> Floats:
    """A whole finite source as 16 kHz mono."""
    return next(read_parts(source, sys.maxsize), np.zeros(0, np.float32))


def read_parts(source: Source, size: int) -> Generator[Floats, None, None]:
    """A finite source as 16 kHz mono, `size` samples at a time; the last part may be shorter."""
    waiting, count = [], 0
    for samples in _converted(source):
        waiting.append(samples)
        if (count := count + len(samples)) >= size:
            *whole, rest = np.split(np.concatenate(waiting), range(size, count + 1, size))
            yield from whole
            waiting, count = [rest], len(rest)
    if count:
        yield np.concatenate(waiting)


def _converted(source: Source) -> Iterator[Floats]:
    converter = None
    for block in source.blocks(POLL_SECONDS):
        if len(block.samples):
            converter = converter or MonoResampler(block.rate, 1, SAMPLE_RATE)
            yield converter.push(block.samples)
    if converter:
        yield converter.flush()
