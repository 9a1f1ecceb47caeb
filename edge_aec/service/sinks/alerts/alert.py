"""One message for a person."""

from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from time import monotonic
from typing import Literal

from edge_aec.events import Event

Reason = Literal["start", "repeat", "end", "deaf", "hearing", "test"]
TIME = "\0"  # stands for the time of day, which can still be corrected while an alert waits


@dataclass(frozen=True, slots=True, kw_only=True)
class Alert(Event):
    """An event with the words for it, so that the queues and the clock treat it as any other."""

    reason: Reason
    title: str
    wording: str
    urgent: bool = False
    problem: str | None = None  # why a source is deaf
    cause: Event | None = None  # the event as the outbox knows it
    made: float = field(default_factory=monotonic, compare=False)

    @property
    def sentence(self) -> str:
        if not self.time:  # a file has no time of day
            return self.wording.replace(f", since {TIME}", "").replace(f", {TIME}", "")
        moment = datetime.fromisoformat(self.time).astimezone()
        day = "" if moment.date() == datetime.now().date() else f" on {moment.day} {moment:%B}"
        return self.wording.replace(TIME, f"{moment:%H:%M}{day}")

    def to_dict(self) -> dict[str, object]:
        """Return what a rule's command or webhook is given."""
        values: dict[str, object] = {"source": self.source}
        if self.cause:
            values = self.cause.to_dict()
        values |= {"kind": self.reason, "text": self.sentence, "urgent": self.urgent}
        return values | {key: x for key in ("time", "problem") if (x := getattr(self, key))}


def about_sound(event: Event, reason: Reason, title: str, wording: str, urgent: bool) -> Alert:
    values = {x.name: getattr(event, x.name) for x in fields(Event)}
    return Alert(**values, reason=reason, title=title, wording=wording, urgent=urgent, cause=event)


def about_source(source: str, reason: Reason, title: str, wording: str, milliseconds: int) -> Alert:
    """Make an alert that no sound caused."""
    time = datetime.fromtimestamp(milliseconds / 1000).astimezone().isoformat("T", "milliseconds")
    blank = Event("start", "", None, (), 0, 0, None, 0, source, 0, time)
    values = {x.name: getattr(blank, x.name) for x in fields(Event)}
    return Alert(**values, reason=reason, title=title, wording=wording)


def trial_alert(now: int) -> Alert:
    """Make the test message. It is urgent, to show whether an alarm would be noticed."""
    wording = f"Test from edge-aec, {TIME}. An alarm will arrive like this"
    return replace(about_source("", "test", "Test", wording, now), urgent=True)


def duration(seconds: float) -> str:
    for size, unit in (86_400, "days"), (3600, "hours"), (60, "minutes"):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds:.0f} s"
