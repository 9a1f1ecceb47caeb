"""A report as Markdown tables, which read well in a terminal and in a forum post."""

from collections.abc import Callable, Sequence

from edge_aec.benchmark.run import BenchReport, Measurements
from edge_aec.benchmark.timing import KNOCKS, Milliseconds

_ABOUT_YAMNET = "YAMNet does not name these knocks; its delay is to the first change in any score."


def render(report: BenchReport) -> str:
    board = report.board
    ours = report.contenders[0]
    throttling = None if board.throttling is None else ", ".join(board.throttling) or "none"
    facts = {
        "Board": board.name,
        "Processor": board.processor,
        "System": f"{board.machine}, Python {board.python}",
        "Governor": board.governor,
        "Clock": board.megahertz and f"{board.megahertz} MHz",
        "Temperature": board.celsius and f"{board.celsius} C",
        "Throttling": throttling,
        "Model": f"{report.model_bytes:,} bytes, on {report.runtime}",
    }
    live: dict[str, Callable[[Measurements], str]] = {
        "Quiet room, % of a core": lambda x: (
            "-" if x.quiet_cpu_percent is None else f"{x.quiet_cpu_percent:.2f}"
        ),
        "Busy room, % of a core": lambda x: f"{x.paced_cpu_percent:.2f}",
        "Wakes every, s": lambda x: f"{x.wake_seconds or x.step_seconds:g}",
        f"Knock to event, ms (heard of {KNOCKS})": lambda x: (
            f"{x.delay_ms or '-'} ({x.knocks_heard})"
        ),
    }
    measures: dict[str, Callable[[Measurements], str]] = {
        "Step, ms: p50 / p95 / p99": lambda x: _percentiles(x.step_ms),
        "Real-time factor": lambda x: f"{x.real_time_factor:.5f}",
        "CPU, as a multiple of edge-aec's": lambda x: (
            f"{x.real_time_factor / ours.real_time_factor:.1f}"
        ),
        "Peak memory, MiB": lambda x: f"{x.peak_mib or '-'}",
        "Cold start, s": lambda x: f"{x.cold_start_seconds:.2f}",
    }
    tables = (
        _columns("In real time", live, report.contenders),
        _columns("Flat out, on one thread", measures, report.contenders),
        [
            ["Stage, from 48 kHz stereo", "ms: p50 / p95 / p99"],
            *([name, _percentiles(taken)] for name, taken in report.stages_ms.items()),
        ],
        [["edge-aec", report.version], *([k, str(v or "not given")] for k, v in facts.items())],
    )
    parts = [_table(rows) for rows in tables]
    if len(report.contenders) > 1:
        parts.append(_ABOUT_YAMNET)
    return "\n\n".join(parts)


def _columns(
    title: str, cells: dict[str, Callable[[Measurements], str]], systems: Sequence[Measurements]
) -> list[list[str]]:
    rows = ([name, *map(cell, systems)] for name, cell in cells.items())
    return [[title, *(system.name for system in systems)], *rows]


def _percentiles(taken: Milliseconds) -> str:
    return f"{taken.p50:.3f} / {taken.p95:.3f} / {taken.p99:.3f}"


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
