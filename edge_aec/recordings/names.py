"""Reads the time of day in a recording's name, in every way in which it could be meant."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import PurePath
from typing import NamedTuple

from edge_aec.errors import ConfigError
from edge_aec.history.clock import fixed_offset

_MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
_MONTH = rf"((?:{'|'.join(_MONTHS)})[a-z]*)"
_TIME = r"""
    (?P<between>\D{0,12}?)
    (?: (?P<hour>\d\d?) (?P<mark>[-_.:h ]) (?P<minute>\d\d) (?:(?:(?P=mark)|m)(?P<second>\d\d))?
      | (?P<digits>\d{6}(?:\d{3})?|\d{4}) )
    (?:[.,]\d{1,6})? (?!\d)
    (?:[\s_]?(?P<half>[ap])\.?m(?![a-z]))?
    (?:[\s_]?(?P<utc>z|utc|gmt)(?![a-z]))?
    (?P<offset> [+-](?:0\d|1[0-4]):?(?:00|30|45)(?![\d.:]) | (?<=utc|gmt)[+-]\d\d?(?!\d) )?
"""
_PLAIN_BETWEEN = re.compile(r"[\W_]*(?:t|at)?[\W_]*", re.IGNORECASE)
_UNIX_TIME = re.compile(r"(?<!\d)(1\d{9}|2[01]\d{8})(?:\d{3})?(?!\d)")
_UTC_PREFIX = "PXL_"  # Pixel phones name their files in UTC
_LIKELY_AGE = timedelta(days=3653)
_FOLDERS = 3  # that may hold the date, as in 2027/01/02/093012.wav
_DIRECTIVES = {
    **dict.fromkeys("ymdHIMS", r"\d\d?"),
    **dict.fromkeys("bBp", "[A-Za-z]+"),
    "Y": r"\d{4}",
    "z": r"(?:Z|[+-]\d\d:?\d\d)",
}


class _Spelling(NamedTuple):
    date: str  # a pattern with three groups
    orders: tuple[str, ...]  # that those can have

    def search(self, text: str) -> Iterator[re.Match[str]]:
        return re.finditer(rf"(?<!\d){self.date}{_TIME}", text, re.VERBOSE | re.IGNORECASE)


_WITH_CENTURY = (
    _Spelling(r"(20\d\d)[-_]?(\d\d)(\d\d)", ("ymd",)),
    _Spelling(r"(20\d\d)[-_./ ](\d\d?)[-_./ ](\d\d?)(?!\d)", ("ymd",)),
    _Spelling(r"(\d\d?)[-_. ](\d\d?)[-_. ](20\d\d)(?!\d)", ("dmy", "mdy")),
    _Spelling(r"(\d\d)(\d\d)(20\d\d)(?!\d)", ("dmy", "mdy")),
    _Spelling(rf"(\d\d?)[-_. ]*{_MONTH}[-_., ]*(20\d\d)(?!\d)", ("dmy",)),
    _Spelling(rf"{_MONTH}[-_. ]*(\d\d?)[-_., ]+(20\d\d)(?!\d)", ("mdy",)),
)
_WITHOUT_CENTURY = (
    _Spelling(r"(\d\d)(\d\d)(\d\d)(?=\D|\d{6}(?!\d))", ("ymd", "dmy")),
    _Spelling(r"(\d\d)[-_.](\d\d)[-_.](\d\d)(?!\d)", ("ymd", "dmy", "mdy")),
)


class Reading(NamedTuple):
    """One way to read a name. Its moment has a time zone only if the name gives one."""

    moment: datetime
    has_seconds: bool
    spelling: _Spelling | None = None
    order: str = ""
    may_be_number: bool = False  # its time is four digits, as a recorder's counter is


def read_names(paths: Sequence[str], now: datetime) -> list[list[Reading]]:
    """List each name's readings. Names that are spelt alike are taken to be meant alike."""
    found = [_readings(PurePath(path), now) for path in paths]
    orders: dict[_Spelling | None, set[str]] = {}
    for readings in found:
        for spelling in {reading.spelling for reading in readings}:
            own = {reading.order for reading in readings if reading.spelling == spelling}
            orders[spelling] = orders.get(spelling, own) & own
    counters = {
        reading.spelling
        for readings in found
        for reading in readings
        if reading.may_be_number and "0001" <= f"{reading.moment:%H%M}" <= "0009"
    }

    def is_possible(reading: Reading) -> bool:
        is_number = reading.may_be_number and reading.spelling in counters
        return not is_number and reading.order in (orders[reading.spelling] or {reading.order})

    return [_likely(list(filter(is_possible, readings)), now) for readings in found]


def read_with_format(path: str, name_format: str) -> list[Reading]:
    """Read the first part of a path that has the user's `strptime` format."""
    directives = set(re.findall("%(.)", name_format))
    if directives - _DIRECTIVES.keys() or not all(map(directives.intersection, ("Yy", "mbB", "d"))):
        known = " ".join(f"%{letter}" for letter in _DIRECTIVES)
        raise ConfigError(
            f"cannot use the name format {name_format}; give a whole date with {known}"
        )
    pattern = re.sub("%(.)", lambda found: _DIRECTIVES[found[1]], re.escape(name_format))
    for text in (PurePath(path).name, path):
        for found in re.finditer(rf"(?<!\d){pattern}", text):
            with suppress(ValueError, re.error):
                return [Reading(datetime.strptime(found[0], name_format), "S" in directives)]
    return []


def _readings(path: PurePath, now: datetime) -> list[Reading]:
    with_folders = "/".join([*path.parent.parts[-_FOLDERS:], path.stem])
    for text, spellings in (
        (path.stem, _WITH_CENTURY),
        (path.stem, _WITHOUT_CENTURY),
        (with_folders, _WITH_CENTURY),
    ):
        name_begins = len(text) - len(path.stem)  # a folder's own time is not its files'
        if found := [x for spelling in spellings for x in _first(spelling, text, name_begins)]:
            if path.name.startswith(_UTC_PREFIX):
                return [x._replace(moment=x.moment.replace(tzinfo=UTC)) for x in found]
            return found
    moments = (datetime.fromtimestamp(int(x), UTC) for x in _UNIX_TIME.findall(path.stem))
    return [Reading(moment, True) for moment in moments if _is_recent(moment, now)][:1]


def _first(spelling: _Spelling, text: str, name_begins: int) -> list[Reading]:
    """Read the first valid time of this spelling. A later one is usually the recording's end."""
    for found in spelling.search(text):
        if found.end() <= name_begins or not (clock := _time_of_day(found)):
            continue
        has_seconds = bool(found["second"]) or len(found["digits"] or "") > 4
        may_be_number = len(found["digits"] or "") == 4
        readings = []
        for order in spelling.orders:
            parts = dict(zip(order, map(_number, found.groups()[:3]), strict=True))
            for zone in _zones(found):
                with suppress(ValueError):
                    moment = datetime(2000 + parts["y"] % 1000, parts["m"], parts["d"], *clock)
                    moment = moment.replace(tzinfo=zone)
                    readings.append(Reading(moment, has_seconds, spelling, order, may_be_number))
        if readings:
            return readings
    return []


def _time_of_day(found: re.Match[str]) -> tuple[int, int, int] | None:
    """Return the hour, minute and second, unless the digits are more likely something else."""
    if digits := found["digits"]:
        hour, minute, second = digits[:2], digits[2:4], digits[4:6]
    else:
        hour, minute, second = found["hour"], found["minute"], found["second"]
    if not found["second"]:
        is_loose = len(hour) == 1 and found["mark"] in "-_ "
        if is_loose or not _PLAIN_BETWEEN.fullmatch(found["between"]):
            return None
    hours = int(hour)
    if found["half"]:
        hours = hours % 12 + (12 if found["half"] in "pP" else 0)
    return hours, int(minute), int(second or 0)


def _zones(found: re.Match[str]) -> list[tzinfo | None]:
    if not (offset := found["offset"]):
        return [UTC if found["utc"] else None]
    is_iso = found["between"] in ("T", "t") or ":" in offset
    if offset.startswith("+") or found["utc"] or is_iso:
        return [fixed_offset(offset)]
    return [None, fixed_offset(offset)]  # `-0500` can also be a counter, or the time of its end


def _number(text: str) -> int:
    return int(text) if text.isdecimal() else _MONTHS.index(text[:3].lower()) + 1


def _likely(readings: list[Reading], now: datetime) -> list[Reading]:
    """Of years with two digits, prefer those of the last ten years."""
    if all(reading.spelling in _WITHOUT_CENTURY for reading in readings):
        return [reading for reading in readings if _is_recent(reading.moment, now)] or readings
    return readings


def _is_recent(moment: datetime, now: datetime) -> bool:
    return now - _LIKELY_AGE <= moment.replace(tzinfo=UTC) <= now + timedelta(days=2)
