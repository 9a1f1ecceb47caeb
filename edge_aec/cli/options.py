"""Options that several commands share."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from edge_aec.errors import ConfigError

if TYPE_CHECKING:
    from edge_aec.model.model import Model
    from edge_aec.streaming.selection import Selection


def add_format(parser: argparse.ArgumentParser, more: Sequence[str] = ()) -> None:
    formats = ["text", "jsonl", *more]
    parser.add_argument("--format", choices=formats, default="text", help="default: text")


def as_json(record: object, style: str) -> str:
    import msgspec

    return msgspec.json.format(
        msgspec.json.encode(record), indent=2 if style == "json" else 0
    ).decode()


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="PATH", help="a .tflite or .onnx file (default: bundled)"
    )
    parser.add_argument(
        "--backend", choices=["onnx", "tflite"], help="which bundled file (default: tflite)"
    )


def load_model(options: argparse.Namespace) -> "Model":
    from edge_aec.model.model import Model

    return Model.load(options.model, backend=options.backend)


def labels(text: str) -> list[str]:
    return list(dict.fromkeys(text.lower().replace(",", " ").split()))


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels",
        type=labels,
        metavar="A,B",
        help="report only these sounds; `default` adds the usual ones, and `all` every one",
    )
    parser.add_argument(
        "--sensitivity",
        type=float,
        metavar="S",
        help="between 0 and 1; higher finds more and errs more; lower spares alarms (default: 0.5)",
    )
    parser.add_argument(
        "--threshold",
        action="append",
        default=[],
        metavar="LABEL=T",
        help="one sound's threshold, between 0 and 1; may be repeated",
    )


def selection(options: argparse.Namespace) -> "Selection":
    thresholds = {}
    for setting in options.threshold:
        label, _, value = setting.partition("=")
        try:
            thresholds[label.strip().lower()] = float(value)
        except ValueError:
            raise ConfigError(f"cannot read --threshold {setting}; write it as bark=0.4") from None
    sensitivity = 0.5 if options.sensitivity is None else options.sensitivity
    return {"labels": options.labels or None, "thresholds": thresholds, "sensitivity": sensitivity}


def add_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a file, a folder, or - for stdin")
    parser.add_argument("--jobs", type=int, metavar="N", help="files at once (default: one a core)")
    parser.add_argument("--channel", type=int, metavar="N", help="hear only this one, from 1")
    add_raw_format(parser)


def add_raw_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rate", type=int, metavar="HZ", help="of raw s16le audio on stdin")
    parser.add_argument("--channels", type=int, default=1, metavar="N", help="of raw audio")


@contextmanager
def needs_extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        fix = f"run `pip install '.[{name}]'` in the edge-aec checkout"
        raise ConfigError(f"{error.name} is not installed; {fix}") from error
