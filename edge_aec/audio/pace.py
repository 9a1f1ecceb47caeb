"""Tells audio that arrives faster than real time, which the wall clock must not date.

A pipe or a server may carry a microphone, or a recording. Live audio can come in a burst too,
after a slow start or a stall, but it then returns to real time.
"""

import time
from collections.abc import Generator
from contextlib import closing

from edge_aec.audio.source import NOTHING_YET, Block
from edge_aec.errors import AudioError

LONGEST_BURST_SECONDS = 60.0
_PROBE_SECONDS = 1.0  # for which the first audio is held back at most
_QUIET_SECONDS = 0.2  # without audio, which ends a burst
_SETTLE_SECONDS = 5.0  # at real time, after which audio is live again
_FAST = 1.5  # times real time
_DRIFT = 1.05  # a sound card's clock is never this much too quick


def mark_ahead(blocks: Generator[Block, None, None]) -> Generator[Block, None, None]:
    """Set `is_ahead` on the blocks that come faster than real time."""
    with closing(blocks):
        held: list[Block] = []
        try:
            is_ahead = yield from _probe(blocks, held)
        except AudioError:
            is_ahead = _ended_early(held)
            yield from (block._replace(is_ahead=is_ahead) for block in held)
            raise
        yield from (block._replace(is_ahead=is_ahead) for block in held)
        lead = sum(map(_seconds, held))
        held.clear()
        last = time.monotonic()
        for block in blocks:
            now = time.monotonic()
            if not is_ahead:
                lead = max(0.0, lead - _DRIFT * (now - last)) + _seconds(block)
                last = now
                is_ahead = lead > LONGEST_BURST_SECONDS
            elif now - last < _SETTLE_SECONDS:
                lead += _seconds(block)
            else:  # `lead` has counted the audio since `last`
                is_ahead = lead > _FAST * (now - last)
                lead = _seconds(block)
                last = now
            yield block._replace(is_ahead=True) if is_ahead else block


def _probe(blocks: Generator[Block, None, None], held: list[Block]) -> Generator[Block, None, bool]:
    """Read ahead into `held`, which is far quicker than hearing, and tell whether it is ahead."""
    first = latest = time.monotonic()
    seconds = late_seconds = 0.0
    for block in blocks:
        now = time.monotonic()
        if len(block.samples):
            if not held:
                first = now
            held.append(block)
            latest = now
            seconds += _seconds(block)
            if now - first > _PROBE_SECONDS / 2:
                late_seconds += _seconds(block)
        if seconds > LONGEST_BURST_SECONDS:
            return True
        if held and now - latest >= _QUIET_SECONDS:
            return False
        if held and now - first >= _PROBE_SECONDS:
            return late_seconds > _FAST * (now - first)
        yield NOTHING_YET
    return _ended_early(held)


def _ended_early(held: list[Block]) -> bool:
    """Tell whether a source that ended within the probe gave more than a live one could."""
    return sum(map(_seconds, held)) > 2 * _PROBE_SECONDS


def _seconds(block: Block) -> float:
    return len(block.samples) / block.rate
