"""Changes a source's settings for the page, and says what now holds."""

from edge_aec.service.overrides import PART
from edge_aec.service.sinks.web.reasons import why_silent
from edge_aec.service.source_settings import SourceSettings, clock_time


def set_threshold(settings: SourceSettings, label: str, value: float | None) -> str:
    settings.set_threshold(label, value)
    current = settings.current()
    tree = current.model.tree
    threshold = current.rules.by_node[tree.index(label)].threshold
    text = f"The threshold of {tree.name(label)} is {threshold:.2f}"
    silent = why_silent(current, label)
    return _with_fate(settings, f"{text}, but {silent}." if silent else f"{text}.")


def mute(settings: SourceSettings, label: str, minutes: float) -> str:
    settings.mute(label, minutes)
    end = settings.current().overrides.snoozed.get(label)
    state = f"snoozed until {clock_time(end)}" if end else "muted"
    return _with_fate(settings, f"{settings.model.tree.name(label)} is {state}.")


def unmute(settings: SourceSettings, label: str) -> str:
    settings.unmute(label)
    current = settings.current()
    name = current.model.tree.name(label)
    if label in current.audible:
        return _with_fate(settings, f"{name} is reported again.")
    return _with_fate(settings, f"{name} is still not reported: {why_silent(current, label)}.")


def end_alarms_only(settings: SourceSettings) -> str:
    settings.set_alarms_only(False)
    return _with_fate(settings, "Other sounds are reported again.")


def _with_fate(settings: SourceSettings, text: str) -> str:
    """Add whether the change has reached the disk."""
    if settings.store.is_saved():
        return f"Saved. {text}"
    fault = settings.store.faults.current().get(PART, "its file cannot be read back")
    return f"Not saved, so a restart would undo it. {text} The fault is: {fault}."
