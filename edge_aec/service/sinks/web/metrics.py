"""The daemon's state in Prometheus's text format."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from edge_aec.service.sinks.base import Sink
from edge_aec.service.source_status import SourceView

KIND = "text/plain; version=0.0.4; charset=utf-8"
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def metrics(
    sources: Sequence[SourceView], sinks: Sequence[Sink], events: Mapping[tuple[str, str], int]
) -> str:
    by_source: dict[str, tuple[str, Callable[[SourceView], float]]] = {
        "source_hearing": ("Whether audio arrives.", lambda x: x.status.receiving),
        "source_problem": (
            "Whether it is missing, stalled or silent.",
            lambda x: bool(x.status.problem),
        ),
        "source_level_dbfs": ("Over the last ten seconds.", lambda x: x.level()),
        "source_faults_total": ("Times that it stopped being heard.", lambda x: x.faults),
        "source_lost_seconds_total": ("Audio that was not read in time.", lambda x: x.lost_seconds),
    }
    by_sink: dict[str, tuple[str, Callable[[Sink], float]]] = {
        "sink_waiting": ("Lines that are not delivered yet.", lambda x: len(x.queue)),
        "sink_dropped_total": ("Events lost to a full queue.", lambda x: x.queue.dropped),
        "sink_problem": ("Whether it is failing.", lambda x: bool(x.fault)),
    }
    counts = [({"source": source, "label": label}, n) for (source, label), n in events.items()]
    families = [_family("events_total", "Events that have started.", counts)]
    for name, (text, value) in by_source.items():
        families.append(_family(name, text, [({"source": x.name}, value(x)) for x in sources]))
    for name, (text, of) in by_sink.items():
        rows = [({"sink": x.name, "number": str(i)}, of(x)) for i, x in enumerate(sinks)]
        families.append(_family(name, text, rows))
    families.append(
        _family("cpu_seconds_total", "Without the capture processes.", [({}, time.process_time())])
    )
    return "".join(families)


def _family(name: str, text: str, rows: Iterable[tuple[dict[str, str], float]]) -> str:
    name = f"edge_aec_{name}"
    kind = "counter" if name.endswith("_total") else "gauge"
    lines = [f"# HELP {name} {text}", f"# TYPE {name} {kind}"]
    for labels, value in rows:
        inside = ",".join(f'{key}="{word.translate(_ESCAPES)}"' for key, word in labels.items())
        series = f"{name}{{{inside}}}" if inside else name
        lines.append(f"{series} {round(float(value), 3)}")
    return "\n".join(lines) + "\n"
