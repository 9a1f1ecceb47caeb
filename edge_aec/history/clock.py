"""Local days and hours, for whole arrays of times. A day may have 23, 24.5 or 25 hours."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

import numpy as np
from numpy.typing import NDArray

from edge_aec.errors import ConfigError, suggest

Times = NDArray[np.int64]  # milliseconds since 1970
HOUR = 3_600_000
DAY = 86_400_000
YEARS = range(2000, 2200)  # that a user may give
_OFFSET = re.compile(r"(?:UTC|GMT)?(?:([+-])(1[0-4]|0?\d)(?::?([03]0|[14]5))?)?", re.IGNORECASE)
_QUARTER = HOUR // 4  # every zone's offsets, and their changes, fall on these


class Clock:
    """Converts times from `first` to `last` into local time. A zone of None is the system's."""

    def __init__(self, zone: tzinfo | None, first: int, last: int) -> None:
        def offset(time: int) -> int:
            local = datetime.fromtimestamp(time // 1000, UTC).astimezone(zone)
            return (local.utcoffset() or timedelta()) // timedelta(milliseconds=1)

        days = range((first // DAY - 2) * DAY, last + 2 * DAY, DAY)
        changes = [days[0]]
        offsets = [offset(days[0])]
        for day in days:
            if offset(day + DAY) != offsets[-1]:
                quarters = range(day, day + DAY + 1, _QUARTER)
                changes.append(next(time for time in quarters if offset(time) != offsets[-1]))
                offsets.append(offset(changes[-1]))
        self._changes = np.array(changes)
        self._offsets = np.array(offsets)
        self._suffixes = np.array(
            [
                f"{'-' if x < 0 else '+'}{abs(x) // HOUR:02}:{abs(x) // 60_000 % 60:02}"
                for x in offsets
            ]
        )

    def _period(self, times: Times) -> NDArray[np.intp]:
        return self._changes.searchsorted(times, "right") - 1

    def local(self, times: Times) -> Times:
        """Return what the wall clock shows, counted as if it were UTC."""
        return times + self._offsets[self._period(times)]

    def hour_of_day(self, times: Times) -> NDArray[np.intp]:
        return (self.local(times) // HOUR % 24).astype(np.intp)  # an index, on 32 bits too

    def hours(self, first: int, last: int) -> Times:
        """Return `first`, the start of each local hour, and `last`."""
        quarters = np.arange((first // _QUARTER + 1) * _QUARTER, last, _QUARTER)
        starts = (self.local(quarters) % HOUR == 0) | np.isin(quarters, self._changes)
        return np.concatenate([[first], quarters[starts], [last]])

    def iso(self, times: Times) -> list[str]:
        """Format times to the second, with the offset that tells a repeated hour from the first."""
        text = (self.local(times) // 1000).astype("datetime64[s]").astype("S19").astype("U19")
        return np.char.add(text, self._suffixes[self._period(times)]).tolist()


def to_milliseconds(seconds: float) -> int:
    return round(1000 * seconds)


def fixed_offset(text: str) -> tzinfo:
    """Read an offset such as `UTC`, `UTC+1` or `-03:30`. Raises ValueError for other text."""
    if not (found := _OFFSET.fullmatch(text)):
        raise ValueError(text)
    offset = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
    return timezone(-offset if found[1] == "-" else offset)


def time_zone(name: str | None) -> tzinfo | None:
    """Find a zone by its name or its offset. No name means the system's, which is None."""
    import zoneinfo

    if not name:
        return None
    try:
        return fixed_offset(name) if _OFFSET.fullmatch(name) else zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggest(name, zoneinfo.available_timezones())
        raise ConfigError(
            f"no time zone is called {name!r}{hint}; write it as Europe/London or UTC+1"
        ) from None


def local_time(time: int, zone: tzinfo | None) -> datetime:
    return (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=time)).astimezone(zone)


def instants(moment: datetime, zone: tzinfo | None) -> list[int]:
    """List when a zone's clocks show this: never, once or twice."""
    if moment.tzinfo:
        return [to_milliseconds(moment.timestamp())]
    both = {moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1)}
    shown = (x for x in both if datetime.fromtimestamp(x, zone).replace(tzinfo=None) == moment)
    return sorted(map(to_milliseconds, shown))


def midnight(day: date, zone: tzinfo | None) -> int:
    """Return the first moment of a local day, also where the clocks skip or repeat midnight."""
    utc = (day - date(1970, 1, 1)).days * DAY
    quarters = np.arange(utc - DAY, utc + DAY, _QUARTER)
    return int(quarters[np.argmax(Clock(zone, utc, utc).local(quarters) >= utc)])
