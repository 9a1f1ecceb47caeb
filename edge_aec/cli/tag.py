"""Score each file as a whole, for every sound."""

import argparse
import json
from collections.abc import Iterator
from threading import Event
from typing import TYPE_CHECKING

from edge_aec.cli import options as shared
from edge_aec.errors import printable

if TYPE_CHECKING:
    from edge_aec.audio.source import Source

_WORTH_SHOWING = 0.2


def configure(parser: argparse.ArgumentParser) -> None:
    shared.add_files(parser)
    shared.add_model(parser)
    shared.add_format(parser)


def run(options: argparse.Namespace) -> int:
    from edge_aec.cli.inputs import for_each_file
    from edge_aec.streaming.tagging import tag

    model = shared.load_model(options)

    def report(source: "Source") -> Iterator[str]:
        scores = tag(source, model)
        if options.format == "jsonl":
            rounded = {label: round(score, 6) for label, score in scores.items()}
            yield json.dumps({"source": source.name, "scores": rounded})
            return
        likely = model.tree.deepest({x: s for x, s in scores.items() if s >= _WORTH_SHOWING})
        lines = [f"{scores[label]:.2f}  {model.tree.describe(label)}" for label in likely]
        yield "\n  ".join([printable(source.name), *(lines or [f"nothing above {_WORTH_SHOWING}"])])

    return for_each_file(options, report, print, Event())
