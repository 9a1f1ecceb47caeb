"""Moves taught sounds from an earlier bundled network to this release's.

The taught file never changes. What was worked out for the new network is cached, without audio.
"""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from edge_aec import __version__
from edge_aec.errors import EdgeAecError, ModelError
from edge_aec.fewshot.enrolment import sounds_of, teach_again
from edge_aec.fewshot.format import attach, detach
from edge_aec.model.model import Model
from edge_aec.utils.files import write_whole

log = logging.getLogger(__name__)


def carry_over(old: Model, cache: Path | None = None) -> Model:
    """Return the bundled model with all that an outdated one was taught.

    If any sound cannot be carried over, warn and return the outdated model.
    """
    if known := carried_before(old, cache):
        return known
    log.info("carrying the taught sounds over to this release's network, which is done once")
    entry = _cache_entry(old, cache)
    try:
        new = teach_again(old, Model.load(backend=old.backend))
    except EdgeAecError as error:
        _remember(entry.with_suffix(".refused"), str(error).encode())
        return _refuse(old, str(error))
    assert new.custom_scorer
    classes = new.custom_scorer.classes
    silent = tuple(replace(x, examples=(), counter_examples=()) for x in classes.sounds)
    _remember(entry, attach(b"", replace(classes, sounds=silent)))
    return new


def carried_before(old: Model, cache: Path | None = None) -> Model | None:
    """Return what `carry_over` would, if the cache has it."""
    entry = _cache_entry(old, cache)
    with suppress(OSError):
        return _refuse(old, entry.with_suffix(".refused").read_text("utf-8", "replace"))
    with suppress(OSError, ModelError):
        _, classes = detach(entry.read_bytes())
        if classes:
            sounds = tuple(
                replace(fitted, examples=own.examples, counter_examples=own.counter_examples)
                for fitted, own in zip(classes.sounds, sounds_of(old).values(), strict=True)
            )
            bundled = Model.load(backend=old.backend)
            return Model.from_bytes(attach(bundled.exported, replace(classes, sounds=sounds)))
    return None


def _refuse(old: Model, cause: str) -> Model:
    log.warning("the taught sounds stay on an earlier release's network, because: %s", cause)
    return old


def _cache_entry(old: Model, cache: Path | None) -> Path:
    """Name a file after everything that the result depends on."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    key = hashlib.sha256(old.content)
    key.update(f"{__version__} {Model.load(backend=old.backend).spec.checksum}".encode())
    return (cache or Path(home, "edge-aec")) / f"carried-{key.hexdigest()[:24]}.sounds"


def _remember(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_whole(path, content)
    except OSError as error:
        fix = "run `edge-aec teach --again OLD --out NEW`, and use NEW"
        log.warning("%s: %s, so every start does this again; %s", path.parent, error.strerror, fix)
