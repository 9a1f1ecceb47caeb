"""Reads a TOML file into typed records, refusing keys that the records do not have."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from edge_aec.errors import ConfigError, suggest

T = TypeVar("T")


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Base of every record that users write by hand."""


def read_toml(path: Path, schema: type[T]) -> T:
    return convert(load_toml(path), schema, path)


def load_toml(path: Path, newest_format: int = 1) -> dict[str, Any]:
    import tomllib  # listening with no configuration should not wait for it

    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; check the path") from error
    except ValueError as error:
        raise ConfigError(f"{path}: not UTF-8 TOML ({error}); correct the file") from error
    except RecursionError:
        raise ConfigError(f"{path}: its values are nested too deeply; correct the file") from None
    version = document.get("format", 1)
    if isinstance(version, int) and version > newest_format:
        raise ConfigError(f"{path}: format {version} is newer than this release; upgrade edge-aec")
    return document


def merge_tables(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Return `base` with `changes` laid over it. Tables merge; any other value is replaced."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = merge_tables(base[key], value)
        else:
            merged[key] = value
    return merged


def convert(document: dict[str, Any], schema: type[T], origin: object) -> T:
    try:
        return msgspec.convert(document, schema)
    except msgspec.ValidationError as error:
        hint = ""
        if unknown := re.search(r"unknown field `(.*?)`", str(error)):
            known = set(keys(msgspec.inspect.type_info(schema)))
            hint = (
                " (it belongs in another table)"
                if unknown[1] in known
                else suggest(unknown[1], sorted(known))
            )
        raise ConfigError(f"{origin}: {error}{hint}; correct it") from error


def keys(info: "msgspec.inspect.Type") -> Iterator[str]:
    if isinstance(info, msgspec.inspect.StructType):
        for field in info.fields:
            yield field.encode_name
            yield from keys(field.type)
    elif isinstance(info, msgspec.inspect.DictType):
        yield from keys(info.value_type)
    elif isinstance(info, msgspec.inspect.UnionType):
        for member in info.types:
            yield from keys(member)
