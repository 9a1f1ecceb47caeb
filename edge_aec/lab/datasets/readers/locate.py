"""Finds the audio of a table that gives only file names."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path, PureWindowsPath

from edge_aec.audio.files import audio_under
from edge_aec.errors import ConfigError

_TABLE_FOLDERS = ("meta", "metadata")


class AudioIndex:
    """The audio below a table's folder or, if that is in `metadata/` or `meta/`, beside it."""

    def __init__(self, table: Path, keys: Callable[[str], Iterable[str]] = lambda x: [x]) -> None:
        self._table = table
        near = table.absolute().parents[:2]
        root = next((x.parent for x in near if x.name.lower() in _TABLE_FOLDERS), table.parent)
        self._hints = {*table.absolute().parts, table.stem}
        self._paths: dict[str, list[Path]] = defaultdict(list)
        for path in map(Path, audio_under(root)):
            for key in keys(path.stem.lower()):
                self._paths[key].append(path)

    def find(self, name: str) -> Path:
        """Find a file in any audio format. A missing one gets the path that it would have."""
        written = PureWindowsPath(name)
        beside = self._table.parent / written.as_posix()
        return beside if beside.is_file() else self.lookup(written.stem) or beside

    def lookup(self, key: str) -> Path | None:
        """Find a file by key. Of several, take the one whose folders are named as the table's."""
        found = self._paths.get(key.lower(), [])
        fits = [len(self._hints.intersection(path.absolute().parts)) for path in found]
        best = [path for path, fit in zip(found, fits, strict=True) if fit == max(fits)]
        if len({path.parent for path in best}) > 1:
            raise ConfigError(
                f"{self._table}: {key!r} could be {best[0]} or {best[-1]}; "
                f"put this table's audio in a folder named {self._table.stem}"
            )
        return best[0] if best else None
