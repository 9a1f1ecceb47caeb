"""Reads a TOML file into typed records, refusing keys that the records do not have."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
import msgspec.inspect

from edge_aec.errors import ConfigError, suggest

T = TypeVar("T")


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Base of every record that users write by hand."""


def read_toml(path: Path, schema: type[T], newest_format: int = 1) -> T:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; check the path") from error
    except ValueError as error:
        raise ConfigError(f"{path}: not UTF-8 TOML ({error}); correct the file") from error
    version = document.get("format", 1)
    if isinstance(version, int) and version > newest_format:
        raise ConfigError(f"{path}: format {version} is newer than this release; upgrade edge-aec")
    try:
        return msgspec.convert(document, schema)
    except msgspec.ValidationError as error:
        unknown = re.search(r"unknown field `(.*?)`", str(error))
        hint = suggest(unknown[1], _keys(msgspec.inspect.type_info(schema))) if unknown else ""
        raise ConfigError(f"{path}: {error}{hint}; correct the file") from error


def _keys(info: msgspec.inspect.Type) -> Iterator[str]:
    if isinstance(info, msgspec.inspect.StructType):
        for field in info.fields:
            yield field.encode_name
            yield from _keys(field.type)
    elif isinstance(info, msgspec.inspect.DictType):
        yield from _keys(info.value_type)
