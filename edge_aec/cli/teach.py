"""Add your own sound to a model, from three to five examples."""

import argparse
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from edge_aec.cli import options as shared
from edge_aec.errors import AudioError, ConfigError

if TYPE_CHECKING:
    from edge_aec.features import Floats
    from edge_aec.fewshot.format import Example
    from edge_aec.model.model import BackendName, Model

_BACKENDS: dict[str, "BackendName"] = {".tflite": "tflite", ".onnx": "onnx"}
log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help='such as "Washing machine"')
    add("files", nargs="*", metavar="FILE", help="an example in each, with quiet around it")
    add(
        "--out",
        type=Path,
        metavar="MODEL",
        help="the model to write; one that is there is added to",
    )
    add("--parent", metavar="LABEL", help="where it belongs in the tree, such as doorbell")
    several = {"nargs": "+", "action": "extend", "default": [], "metavar": "FILE"}
    add("--not", dest="counter", help="what is mistaken for it", **several)  # type: ignore[arg-type]
    add("--background", help="your home without the sound", **several)  # type: ignore[arg-type]
    add("--record", type=int, metavar="N", help="record this many examples from the microphone")
    add("--device", metavar="NAME", help="that microphone")
    add("--seconds", type=float, default=6, metavar="S", help="of each recording (default: 6)")
    other = parser.add_mutually_exclusive_group()
    other.add_argument("--list", action="store_true", help="show what --model was taught")
    other.add_argument("--remove", metavar="NAME", help="take a sound and its examples out")
    other.add_argument("--again", metavar="OLD", help="teach all that OLD was taught to --model")
    shared.add_model(parser)
    shared.add_format(parser)


def run(options: argparse.Namespace) -> int:
    from edge_aec.fewshot import enrolment
    from edge_aec.fewshot.teaching import read_examples, sources_of
    from edge_aec.model.model import Model
    from edge_aec.ontology import slug
    from edge_aec.utils.files import write_whole

    if (options.name is None) != any((options.list, options.remove, options.again)):
        raise ConfigError("give either a NAME with its examples, or --list, --remove or --again")
    if options.list:
        if not (path := options.model or options.out):
            raise ConfigError("give the taught model as --model")
        _list(Model.load(path, carry_over=False), options.format)
        return 0
    out = options.out or (options.remove and options.model and Path(options.model))
    if not out or (backend := _BACKENDS.get(out.suffix.lower())) is None:
        raise ConfigError("give the model to write as --out, ending in .tflite or .onnx")
    there = Model.load(out, carry_over=False) if out.exists() else None
    base = options.model or (out if there and not options.again else None)
    wanted = options.backend or (None if base else backend)
    model = Model.load(base, backend=wanted, carry_over=not options.remove)
    if model.backend != backend:
        raise ConfigError(
            f"{out}: teaching keeps the model's format; end the name in .{model.backend}"
        )

    if options.remove:
        model = enrolment.forget(model, options.remove)
    elif options.again:
        old = Model.load(options.again, carry_over=False)
        model = enrolment.teach_again(old, model, _background(model, options))
    else:
        enrolment.describe_sound(
            model, options.name, options.parent, bool(options.files or options.record)
        )
        examples = read_examples(sources_of(options.files))
        counter = read_examples(sources_of(options.counter))
        recorded = _background(model, options)
        examples += _record(options)
        model = enrolment.teach(model, options.name, examples, counter, options.parent, recorded)
    before = enrolment.added_labels(there) if there else set()
    if lost := before - enrolment.added_labels(model) - {slug(options.remove or "")}:
        raise ConfigError(
            f"{out} would lose {', '.join(sorted(lost))}; leave out --model to add to it"
        )
    write_whole(out, model.content)
    _list(model, options.format)
    log.info("wrote %s, which holds the examples' audio too; use it with --model", out)
    return 0


def _background(model: "Model", options: argparse.Namespace) -> "Floats | None":
    from edge_aec.fewshot.teaching import embed_background, sources_of

    return embed_background(model, sources_of(options.background))


def _record(options: argparse.Namespace) -> list["Example"]:
    from contextlib import closing

    from edge_aec.audio.microphone import Microphone
    from edge_aec.audio.sound_server import source_for
    from edge_aec.audio.source import read_parts
    from edge_aec.features import SAMPLE_RATE
    from edge_aec.fewshot.enrolment import MOST_EXAMPLES
    from edge_aec.fewshot.examples import cut_example

    if options.record is None:
        return []
    if not (1 <= options.record <= MOST_EXAMPLES and 2 <= options.seconds <= 60):
        raise ConfigError(f"record 1 to {MOST_EXAMPLES} examples, of 2 to 60 seconds each")
    examples: list[Example] = []
    while len(examples) < options.record:
        name = f"recording {len(examples) + 1}"
        log.info("%s of %d: press Enter, wait a second, then make the sound", name, options.record)
        try:
            input()
        except EOFError:
            raise ConfigError("--record waits for Enter; run it in a terminal") from None
        with closing(
            read_parts(source_for(Microphone(options.device)), round(options.seconds * SAMPLE_RATE))
        ) as parts:
            samples = next(parts)
        try:
            examples.append(cut_example(name, samples))
        except AudioError as error:  # the earlier recordings are not thrown away
            log.error("%s", error)
    return examples


def _list(model: "Model", style: str) -> None:
    from edge_aec.fewshot.enrolment import sounds_of

    for sound in sounds_of(model).values():
        counts = {"examples": len(sound.examples), "counter_examples": len(sound.counter_examples)}
        if style == "jsonl":
            parent = model.tree.nodes[model.tree.index(sound.label)].parent
            print(json.dumps({"label": sound.label, "name": sound.name, "parent": parent} | counts))
        else:
            details = "{examples} examples, {counter_examples} counter-examples".format(**counts)
            print(f"{sound.label:22} {model.tree.describe(sound.label)}  ({details})")
