"""Print events as they happen, from a microphone, a file or stdin."""

import argparse
import logging
from contextlib import closing
from typing import TYPE_CHECKING

from edge_aec.cli import options as shared
from edge_aec.cli.formats import make_writer
from edge_aec.cli.signals import stop_on_signal

if TYPE_CHECKING:
    from edge_aec.audio.source import Source

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--device", metavar="NAME", help="hw:1, an index or a name from `devices`")
    source.add_argument("--input", metavar="FILE", help="a file, or - for stdin")
    source.add_argument("--demo", action="store_true", help="a synthesized household scene")
    parser.add_argument("--duration", type=float, metavar="S", help="stop after this much audio")
    parser.add_argument("--channel", type=int, metavar="N", help="of the microphone, from 1")
    shared.add_config(parser)
    shared.add_raw_format(parser)
    shared.add_selection(parser)
    shared.add_model(parser)
    shared.add_format(parser)


def run(options: argparse.Namespace) -> int:
    stop = stop_on_signal()

    from edge_aec.cli.status import StatusLine
    from edge_aec.listening.loop import follow

    model, source, status = shared.load_model(options), _source(options), StatusLine()
    write = make_writer(options.format, model.tree)
    moments = follow(source, model, options.duration, stop, shared.selection(options))
    with closing(moments):
        for number, moment in enumerate(moments):
            if number == 0 and options.input is None:
                log.info("listening to %s at %d Hz; Ctrl-C stops", source.name, moment.block.rate)
            status.clear()
            write(moment.events)
            status.show(moment)
    return 0


def _source(options: argparse.Namespace) -> "Source":
    if options.demo:
        from edge_aec.data.demo import Demo

        return Demo()
    if options.input is not None:
        from edge_aec.cli.inputs import open_input

        return open_input(options.input, options, live=True)
    from edge_aec.audio.microphone import Microphone

    board = shared.config(options).board
    return Microphone(
        options.device,
        channel=options.channel,
        buffer_seconds=board.buffer_seconds,
        wake_seconds=board.wake_seconds,
    )
