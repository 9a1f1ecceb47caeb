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
    cautions: list[str] = []  # about figures that rest on too little audio

    def summary(self) -> list[tuple[str, str]]:
        """Format the overall figures as names and values."""
        levels = " / ".join(map(format_figure, self.accuracy_by_level)) or "-"
        rows = [
            ("Clips", f"{self.clips} ({self.hours:.2f} h), {len(self.skipped)} skipped"),
            ("mAP", format_figure(self.mean_average_precision)),
            ("Macro F1", format_figure(self.macro_f1)),
            ("Accuracy: sound / parent / grandparent", levels),
            ("False events an hour", f"{self.false_per_hour:.1f} ({self.false_events} in all)"),
        ]
        if self.event_f1 is None:
            return [*rows, ("Event F1, PSDS and time to report", "need labels with times")]
        delay = " / ".join(
            format_figure(x, 2) for x in (self.time_to_report, self.time_to_report_p90)
        )
        return [
            *rows,
            ("Event F1", format_figure(self.event_f1)),
            ("Segment F1", format_figure(self.segment_f1)),
            ("PSDS1", format_figure(self.psds1)),
            ("PSDS2", format_figure(self.psds2)),
            ("Seconds to report: median / 90%", delay),
        ]

    def table(self) -> list[list[str]]:
        """Format a header, and a row for each sound."""
        rows = [
            ["Sound", "Clips", "AP", "F1", "Recall", "False/h", "Event F1", "Segment F1", "Delay"]
        ]
        for label, x in self.sounds.items():
            by_clip = map(format_figure, (x.average_precision, x.f1, x.recall))
            by_event = (
                format_figure(x.event_f1),
                format_figure(x.segment_f1),
                format_figure(x.time_to_report, 2),
            )
            rows.append(
                [label, str(x.clips), *by_clip, format_figure(x.false_per_hour, 1), *by_event]
            )
        if self.event_f1 is None:
            return [row[: rows[0].index("Event F1")] for row in rows]
        return rows


def format_figure(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
