"""Keeps what a model file was taught when an export replaces it."""

import logging
from pathlib import Path

from edge_aec.errors import ConfigError, ModelError
from edge_aec.fewshot.enrolment import sounds_of, teach_again
from edge_aec.fewshot.format import detach
from edge_aec.model.model import Model

log = logging.getLogger(__name__)


def keep_taught_sounds(out: Path, content: bytes) -> bytes:
    """Return a new model's content with the sounds that were taught to the file at `out`.

    That file may hold the only recordings of them, so raise if they cannot be carried over.
    """
    if not out.is_file():
        return content
    try:
        _, taught = detach(out.read_bytes())
        if taught is None or not taught.sounds:
            return content
        new = teach_again(Model.load(out, carry_over=False), Model.from_bytes(content))
    except (ConfigError, ModelError) as error:
        raise ConfigError(
            f"{out}: export would erase its taught sounds, which cannot be carried over "
            f"({str(error).partition('; ')[0]}); export to a new file NEW, and then run "
            f"`edge-aec teach --again {out} --model NEW --out NEW --background RECORDING`"
        ) from error
    log.info("%s: kept the taught sounds %s", out, ", ".join(sounds_of(new)))
    return new.content
