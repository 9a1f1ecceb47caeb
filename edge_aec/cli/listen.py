"""Report events as they happen, from microphones, cameras, a file or stdin."""

import argparse
import logging
import threading
from contextlib import closing
from typing import TYPE_CHECKING

from edge_aec.cli import configuration
from edge_aec.cli import options as shared
from edge_aec.cli.formats import Writer, make_writer
from edge_aec.cli.signals import stop_on_signal
from edge_aec.utils.urls import is_url

if TYPE_CHECKING:
    from edge_aec.audio.source import Source
    from edge_aec.config import Config
    from edge_aec.model.model import Model

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    configuration.add_source(parser)
    add("--duration", type=float, metavar="S", help="stop after this much audio")
    configuration.add_config(parser)
    configuration.add_mqtt(parser)
    configuration.add_outputs(parser)
    add("--clips", type=shared.labels, metavar="A,B", help="keep these sounds' audio in it too")
    shared.add_selection(parser)
    shared.add_model(parser)
    shared.add_format(parser)


def run(options: argparse.Namespace) -> int:
    stop = stop_on_signal()

    from edge_aec.model.model import Model
    from edge_aec.service.faults import Faults
    from edge_aec.streaming.session import check_duration

    check_duration(options.duration)
    config = configuration.config(options)
    faults = Faults()
    if config.is_service:
        from edge_aec.service.taught import load_model

        config, model = load_model(config, faults)
    else:
        model = Model.load(config.model, backend=config.backend)
    source = configuration.only_source(options, config)
    write = make_writer(
        options.format, model.tree, with_source=not source and len(config.sources) > 1
    )
    if source and not (config.is_service or is_url(source.name)):
        _listen(options, config, model, source, write, stop)
        return 0

    from edge_aec.service.assembly import build_daemon
    from edge_aec.service.sinks.base import StdoutSink

    stdout = StdoutSink(write)
    with build_daemon(config, model, stdout, source, faults) as daemon:
        code = daemon.run(stop, options.duration)
    if stdout.failure:
        raise stdout.failure
    return code


def _listen(
    options: argparse.Namespace,
    config: "Config",
    model: "Model",
    source: "Source",
    write: Writer,
    stop: threading.Event,
) -> None:
    """Listen to one source in the foreground. Its failure ends the command."""
    from edge_aec.cli.status import StatusLine
    from edge_aec.service.sources import selection_of
    from edge_aec.streaming.listening import iter_results
    from edge_aec.streaming.selection import missing_alarms_notice, select
    from edge_aec.streaming.session import Session

    session = Session(source, model, select(model, **selection_of(config)))
    if source.live and (notice := missing_alarms_notice(model, selection_of(config)["labels"])):
        log.warning("%s", notice)
    status = StatusLine(session)
    with closing(iter_results(session, stop, options.duration)) as results:
        for number, (events, block) in enumerate(results):
            if number == 0 and options.input is None and len(block.samples):
                log.info("listening to %s at %d Hz; Ctrl-C stops", source.name, block.rate)
            status.clear()
            write(events)
            status.show(block)
