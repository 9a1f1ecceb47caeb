"""Local days and hours, for whole arrays of times. A day may have 23, 24.5 or 25 hours."""

from datetime import UTC, date, datetime, timedelta, tzinfo

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.int64]  # milliseconds since 1970
HOUR = 3_600_000
DAY = 86_400_000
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


def midnight(day: date, zone: tzinfo | None) -> int:
    """Return the first moment of a local day, also where the clocks skip or repeat midnight."""
    utc = (day - date(1970, 1, 1)).days * DAY
    quarters = np.arange(utc - DAY, utc + DAY, _QUARTER)
    return int(quarters[np.argmax(Clock(zone, utc, utc).local(quarters) >= utc)])
