"""Decides when each recording began, from its name, its metadata or the user's word.

A file's evidence gives candidates. Other evidence may rule some out, but nothing is guessed: a
file that is left with none, or with several, is refused. Times are milliseconds since 1970.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Literal, NamedTuple

from edge_aec.errors import ConfigError, printable
from edge_aec.history.clock import DAY, instants, local_time, to_milliseconds
from edge_aec.recordings.metadata import RECORDING_YEARS, Metadata, read_metadata
from edge_aec.recordings.names import Reading, read_names, read_with_format

SLACK = 2000  # by which a recorder's files can miss each other, though no audio is missing
_AGREEMENT = 120_000  # between two clocks' accounts of one moment
_SAMPLED_BYTES = 1 << 16


class DatingOptions(NamedTuple):
    zone: tzinfo | None = None  # of times that state none; None is the system's
    start: datetime | None = None
    consecutive: bool = False
    name_format: str | None = None
    only: Literal["name", "metadata"] | None = None


class DatedFile(NamedTuple):
    path: str
    digest: str  # empty for a pipe
    start: int
    length: int  # as its header states it, or else 0
    resolution: int  # how much later than `start` it may have begun
    evidence: str


class DatingResult(NamedTuple):
    files: list[DatedFile]
    refusals: list[str]


@dataclass
class _UndatedFile:
    path: str
    digest: str = ""
    modified: int = 0
    metadata: Metadata = field(default_factory=Metadata)
    starts: list[int] = field(default_factory=list)
    resolution: int = 0
    evidence: str = "its name"
    problem: str | None = None

    @property
    def length(self) -> int:
        return to_milliseconds(self.metadata.seconds or 0)


def date_files(paths: Sequence[str], options: DatingOptions) -> DatingResult:
    if options.start and len(paths) > 1 and not options.consecutive:
        raise ConfigError(
            "--start dates one file; add --consecutive if each begins where the last one ends"
        )
    files = [_inspect(path, options.consecutive) for path in paths]
    if options.start:
        files.sort(key=lambda file: _natural_order(file.path))
        _count_from(options.start, files, options.zone)
    else:
        whole_paths = list(map(os.path.abspath, paths))
        if options.name_format:
            names = [read_with_format(path, options.name_format) for path in whole_paths]
        else:
            names = read_names(whole_paths, datetime.now(UTC))
        for file, readings in zip(files, names, strict=True):
            if not file.problem:
                _weigh_evidence(file, [] if options.only == "metadata" else readings, options)
        _follow_neighbours(files)
    result = DatingResult([], [])
    for file in files:
        if problem := file.problem or _ambiguity(file, options.zone):
            result.refusals.append(f"{printable(file.path)}: {problem}")
        else:
            dating = file.starts[0], file.length, file.resolution, file.evidence
            result.files.append(DatedFile(file.path, file.digest, *dating))
    return result


def _inspect(path: str, count_frames: bool) -> _UndatedFile:
    """Read a file's header, and a digest of its size and three samples of its content."""
    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        return _UndatedFile(path)
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            digest = hashlib.sha256(str(status.st_size).encode())
            for at in (0, status.st_size // 2, max(0, status.st_size - _SAMPLED_BYTES)):
                digest.update(os.pread(file.fileno(), _SAMPLED_BYTES, at))
    except OSError as error:
        return _UndatedFile(path, problem=f"{error.strerror}; check the path")
    modified = to_milliseconds(status.st_mtime)
    return _UndatedFile(path, digest.hexdigest()[:16], modified, read_metadata(path, count_frames))


def _natural_order(path: str) -> list[str]:
    """Sort REC2 before REC10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", path)]


def _count_from(start: datetime, files: Sequence[_UndatedFile], zone: tzinfo | None) -> None:
    if len(found := instants(start, zone)) != 1:
        how = "comes twice" if found else "is skipped"
        raise ConfigError(f"{start} {how} when the clocks change; add its offset, such as +01:00")
    at = found[0]
    evidence = "--start"
    is_known = True
    for file in files:
        if not is_known:
            file.problem = "it follows a file of unknown length; give it its own --start"
        file.starts = [at]
        file.evidence = evidence
        at += file.length
        evidence = "the length of the files before it"
        is_known = is_known and file.length > 0


def _weigh_evidence(file: _UndatedFile, readings: list[Reading], options: DatingOptions) -> None:
    """Find the starts that a file's name, its metadata and its last change allow."""
    zone = options.zone
    made = None if options.only == "name" else file.metadata.made
    readings = [reading for reading in readings if reading.moment.year in RECORDING_YEARS]
    named = sorted({x for reading in readings for x in instants(reading.moment, zone)})
    tagged = instants(made, zone) if made else []
    if not (named or tagged):
        file.problem = _no_time(readings[0].moment if readings else made, options)
        return
    has_same_digits = bool(made) and any(_same_digits(x.moment, made) for x in readings)
    if not named or (
        has_same_digits and made and made.tzinfo and not file.metadata.is_container_time
    ):
        file.evidence = "its metadata"
        file.resolution = 1000
        file.starts = tagged
        if file.metadata.may_be_end and file.length > SLACK:
            file.starts = [tagged[0] - file.length, tagged[0]]
    else:
        file.resolution = 1000 if all(reading.has_seconds for reading in readings) else 60_000
        file.starts = _near(named, tagged) if tagged else named
        if not (file.starts or has_same_digits):  # the metadata may give the end
            file.starts = _near(named, [end - file.length for end in tagged])
        if not file.starts:
            file.problem = (
                f"its name says {_either(named, zone)}, but its metadata {_either(tagged, zone)}; "
                "check --timezone, or give --date-from name or --date-from metadata"
            )
    if len(file.starts) > 1 and len(last := _near(file.starts, [file.modified - file.length])) == 1:
        file.starts = last
        file.evidence += " and the time of its last change"


def _same_digits(one: datetime, other: datetime | None) -> bool:
    """Tell whether two clocks show the same, whatever their zones."""
    if other is None:
        return False
    difference = one.replace(tzinfo=None) - other.replace(tzinfo=None)
    return 1000 * abs(difference.total_seconds()) <= _AGREEMENT


def _near(starts: list[int], others: Sequence[int], within: int = _AGREEMENT) -> list[int]:
    return [start for start in starts if any(abs(start - other) <= within for other in others)]


def _follow_neighbours(files: Sequence[_UndatedFile]) -> None:
    """Settle a time that comes twice when the clocks go back, if it touches a settled file."""
    doubtful = [file for file in files if len(file.starts) > 1 and file.length]
    settled = [file for file in files if len(file.starts) == 1 and file.length]
    while doubtful and settled:
        chosen: dict[int, list[_UndatedFile]] = {}
        for file in doubtful:
            places = [x.starts[0] + step for x in settled for step in (x.length, -file.length)]
            taken = _near(file.starts, [x.starts[0] for x in settled], SLACK)
            free = [start for start in file.starts if start not in taken]
            if len(starts := _near(free, places, file.resolution + SLACK)) == 1:
                chosen.setdefault(starts[0], []).append(file)
        alone = {start: rivals[0] for start, rivals in chosen.items() if len(rivals) == 1}
        if not alone:
            return
        for start, file in alone.items():
            file.starts = [start]
            file.evidence += " and the file next to it"
        settled += alone.values()
        doubtful = [file for file in doubtful if len(file.starts) > 1]


def _no_time(skipped: datetime | None, options: DatingOptions) -> str:
    if skipped:
        return (
            f"{skipped} is skipped when the clocks change; if the recorder's did not, "
            "give its offset for all its files, as in --timezone UTC+1"
        )
    if options.name_format and options.only != "metadata":
        return f"its name has no time of the form {options.name_format}; check --name-format"
    where = f"its {options.only} holds no" if options.only else "neither name nor metadata holds a"
    return f"{where} date and time that is sure; give --start, or --name-format"


def _ambiguity(file: _UndatedFile, zone: tzinfo | None) -> str | None:
    if len(file.starts) == 1:
        return None
    fix = "give --start"
    if file.starts[-1] - file.starts[0] >= DAY:
        fix = "give its spelling, such as --name-format %d-%m-%Y_%H.%M, or --start"
    elif not file.metadata.may_be_end:
        fix = "give the recorder's offset, as in --timezone UTC+1, or --start"
    return f"by {file.evidence} it may begin at {_either(file.starts, zone)}; {fix}"


def _either(starts: Iterable[int], zone: tzinfo | None) -> str:
    return " or ".join(local_time(start, zone).isoformat(" ", "seconds") for start in starts)
