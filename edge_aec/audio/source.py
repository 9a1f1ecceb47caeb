"""What every source of audio offers."""

import sys
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from edge_aec.audio.pcm import MonoResampler, check_format
from edge_aec.errors import AudioError, ConfigError, DeviceError, printable
from edge_aec.features import SAMPLE_RATE, Floats


class Block(NamedTuple):
    samples: NDArray[Any]  # (frames, channels); empty when a live source has nothing yet
    rate: int
    dropped: int = 0  # frames lost just before this block
    is_ahead: bool = False  # it came faster than real time, so it has no time of day


BLOCK_VALUES = 1 << 17  # samples of all channels in a block of a decoded file
# A source that has to wait yields NOTHING_YET this often, so that its listener can be stopped.
POLL_SECONDS = 0.25
STALL_SECONDS = 3.0  # a live source that gives nothing for this long has failed
MISSING_SECONDS = 0.25  # a file may be this much shorter than it says: encoders pad and trim
NOTHING_YET = Block(np.zeros((0, 1), np.float32), SAMPLE_RATE)


class UnknownFormatError(AudioError):
    """No decoder takes the content."""


@runtime_checkable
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
    """Turn a decoder's failures into messages. Decoders raise EOFError for lost audio."""
    seconds_read = 0.0
    try:
        with closing(blocks):
            for block in blocks:
                check_format(block.rate, block.samples.shape[1], AudioError)
                seconds_read += len(block.samples) / block.rate
                yield block
    except EOFError as error:
        message = (
            f"truncated or damaged: {seconds_read:.2f} s could be read; copy or export it again"
        )
        raise AudioError(message) from error
    except OSError as error:
        raise AudioError(f"{error.strerror or error}; check the path") from error
    if not seconds_read:
        raise AudioError("empty: it holds no audio; record or copy it again")


def check_channel(channel: int | None) -> None:
    if channel is not None and channel < 1:
        raise ConfigError(f"the channel is {channel}; count them from 1")


def pick_channel(
    blocks: Generator[Block, None, None], channel: int | None
) -> Generator[Block, None, None]:
    """Keep one channel of each block, counted from 1, or all of them if `channel` is None."""
    with closing(blocks):
        for block in blocks:
            count = block.samples.shape[1]
            if channel is None or not len(block.samples):
                yield block
            elif channel > count:
                raise AudioError(f"has no channel {channel}; use 1 to {count}")
            else:
                yield block._replace(samples=block.samples[:, channel - 1 : channel])


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    """Put a source's name before each error about its audio. A device's errors have it already."""
    try:
        yield
    except DeviceError:
        raise
    except AudioError as error:
        raise AudioError(f"{printable(name)}: {error}") from error


def read_all(source: Source) -> Floats:
    """Read a whole finite source as 16 kHz mono."""
    return next(read_parts(source, sys.maxsize), np.zeros(0, np.float32))


def read_parts(source: Source, size: int) -> Generator[Floats, None, None]:
    """Read a finite source as 16 kHz mono, in parts of `size` samples and a shorter last one."""
    waiting = []
    count = 0
    for samples in _resampled(source):
        waiting.append(samples)
        count += len(samples)
        if count >= size:
            *whole, rest = np.split(np.concatenate(waiting), range(size, count + 1, size))
            yield from whole
            waiting = [rest]
            count = len(rest)
    if count:
        yield np.concatenate(waiting)


def _resampled(source: Source) -> Iterator[Floats]:
    resampler = None
    rate = 0
    for block in source.blocks(POLL_SECONDS):
        if not len(block.samples):
            continue
        if resampler is None or block.rate != rate:  # joined recordings can differ
            if resampler:
                yield resampler.flush()
            rate = block.rate
            resampler = MonoResampler(rate, 1, SAMPLE_RATE)
        yield resampler.push(block.samples)
    if resampler:
        yield resampler.flush()
