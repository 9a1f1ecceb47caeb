"""Describes for the page what each source hears and leaves out, and what tests have proved."""

from collections.abc import Sequence

from edge_aec.service.proofs import ProofStore
from edge_aec.service.sinks.base import Sink
from edge_aec.service.sinks.delivery import DeliverySink
from edge_aec.service.sinks.event_queue import ALARM
from edge_aec.service.source_status import SourceControl
from edge_aec.streaming.selection import missing_alarms


def summary(source: SourceControl, sounding: set[str]) -> dict[str, object]:
    settings = source.settings.current()
    tree = settings.model.tree
    status = source.status
    deepest = tree.deepest(dict.fromkeys(sounding & tree.paths.keys(), 1))
    snoozes = [
        {"label": label, "name": tree.name(label), "until": round(1000 * end)}
        for label, end in settings.overrides.snoozed.items()
    ]
    return {
        "name": source.name,
        "title": source.title,
        "heard": list(map(tree.name, deepest)),
        "alarms": [tree.name(label) for label in deepest if ALARM in tree.paths[label]],
        "hearing": status.receiving,
        "problem": status.problem and status.problem.partition("; inputs found")[0],
        "snoozes": snoozes,
        "alarms_only": settings.overrides.alarms_only,
        "left_out": list(map(tree.name, missing_alarms(settings.model, settings.labels))),
    }


def proofs_of(store: ProofStore, sinks: Sequence[Sink]) -> list[object]:
    """List the tested alarms, and every output in use whether or not it was tested."""
    alarms = [proof for proof in store.proofs if proof.subject == "alarm"]
    outputs = [
        store.find("output", sink.name) or {"subject": "output", "name": sink.name}
        for sink in sinks
        if isinstance(sink, DeliverySink) or store.find("output", sink.name)
    ]
    return [*alarms, *outputs]
