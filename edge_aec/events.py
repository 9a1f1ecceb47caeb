"""What the detector reports."""

from dataclasses import dataclass, fields
from typing import Literal

from edge_aec.errors import ConfigError
from edge_aec.utils.labels import is_label


@dataclass(frozen=True, slots=True)
class Event:
    """The start or the end of one sound. Times are seconds of audio since the source began."""

    kind: Literal["start", "end"]
    label: str
    audioset_id: str | None
    path: tuple[str, ...]  # from the root of the tree down to `label`
    score: float  # at a start, the score so far; at an end, the highest
    onset: float
    offset: float | None
    emitted_at: float
    source: str
    id: int  # shared by a start and its end
    time: str | None = None  # live sources: the time of day of the onset, or of the offset
    pattern: str | None = None  # "t3", "t4" or "chirp", once that pattern has confirmed it
    name: str = ""  # for people, as in "Smoke alarm"
    level: float | None = None  # of its loudest frame, in dBFS; at a start, so far

    def is_a(self, label: str) -> bool:
        """Tell whether this is `label` or a kind of it: a bark is a dog and an animal."""
        if label in self.path:
            return True
        if not is_label(label):
            raise ConfigError(
                f"{label!r} is not a label; write it as in Model.labels, such as 'smoke_alarm'"
            )
        return False

    def to_dict(self) -> dict[str, object]:
        """Return the fields of the JSON line."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        for optional in ("time", "pattern", "level"):
            if values[optional] is None:
                del values[optional]
        return values | {"path": list(self.path)}
