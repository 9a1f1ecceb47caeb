"""What the detector reports."""

from dataclasses import dataclass, fields
from typing import Literal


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

    def is_a(self, label: str) -> bool:
        """Tell whether this is `label` or a kind of it: a bark is a dog and an animal."""
        return label in self.path

    def to_dict(self) -> dict[str, object]:
        """Return the fields of the JSON line."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        for optional in ("time", "pattern"):
            if values[optional] is None:
                del values[optional]
        return values | {"path": list(self.path)}
