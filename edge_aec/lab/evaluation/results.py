"""The figures of an evaluation, as its JSON gives them. `None` is what the labels cannot tell."""

import msgspec


class SoundResult(msgspec.Struct):
    clips: int
    average_precision: float | None
    f1: float | None
    recall: float | None
    event_f1: float | None
    segment_f1: float | None
    false_events: int
    false_per_hour: float | None
    time_to_report: float | None  # the median, in seconds


class Results(msgspec.Struct, kw_only=True):
    format: int = 1
    clips: int
    timed_clips: int  # with strong labels
    hours: float
    skipped: list[str]
    mean_average_precision: float | None
    macro_f1: float | None
    accuracy_by_level: list[float]
    event_f1: float | None
    segment_f1: float | None
    psds1: float | None
    psds2: float | None
    false_events: int
    false_per_hour: float
    time_to_report: float | None
    time_to_report_p90: float | None
    sounds: dict[str, SoundResult]
    confusions: dict[str, dict[str, int]]

    def summary(self) -> list[tuple[str, str]]:
        """Names and values for people to read."""
        levels = " / ".join(map(shown, self.accuracy_by_level)) or "-"
        rows = [
            ("Clips", f"{self.clips} ({self.hours:.2f} h), {len(self.skipped)} skipped"),
            ("mAP", shown(self.mean_average_precision)),
            ("Macro F1", shown(self.macro_f1)),
            ("Accuracy: sound / parent / grandparent", levels),
            ("False events an hour", f"{self.false_per_hour:.1f} ({self.false_events} in all)"),
        ]
        if self.event_f1 is None:
            return [*rows, ("Event F1, PSDS and time to report", "need labels with times")]
        delay = " / ".join(shown(x, 2) for x in (self.time_to_report, self.time_to_report_p90))
        return [
            *rows,
            ("Event F1", shown(self.event_f1)),
            ("Segment F1", shown(self.segment_f1)),
            ("PSDS1", shown(self.psds1)),
            ("PSDS2", shown(self.psds2)),
            ("Seconds to report: median / 90%", delay),
        ]

    def table(self) -> list[list[str]]:
        """A header, and a row for each sound."""
        rows = [
            ["Sound", "Clips", "AP", "F1", "Recall", "False/h", "Event F1", "Segment F1", "Delay"]
        ]
        for label, x in self.sounds.items():
            by_clip = map(shown, (x.average_precision, x.f1, x.recall))
            timed = shown(x.event_f1), shown(x.segment_f1), shown(x.time_to_report, 2)
            rows.append([label, str(x.clips), *by_clip, shown(x.false_per_hour, 1), *timed])
        return [row[: 6 if self.event_f1 is None else None] for row in rows]


def shown(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
