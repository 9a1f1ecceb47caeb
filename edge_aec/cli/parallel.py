"""Runs a job on several files at once, and hands back the results in order."""

import os
import signal
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from threading import Event, Thread
from typing import TYPE_CHECKING, Any, TypeVar

from edge_aec.audio.source import POLL_SECONDS
from edge_aec.errors import AudioError

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")
_WORTH_FORKING = 4 << 20  # bytes of audio in all
_AHEAD = 4  # files for each process that may be done before their turn
_job: Callable[[str], Iterable[Any]]  # a fork inherits it, and the loaded model with it


def in_order(
    job: Callable[[str], Iterable[T]], paths: Sequence[str], jobs: int | None, stop: Event
) -> Generator[Iterable[T], None, None]:
    """Yield each file's results. Going through them raises what the job raised, in its place."""
    jobs = min(jobs or _cores(), len(paths))
    plain = jobs > 1 and all(path != "-" and not _is_pipe(path) for path in paths)
    if not (plain and sum(map(os.path.getsize, filter(os.path.isfile, paths))) >= _WORTH_FORKING):
        yield from map(job, paths)
        return

    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, wait

    def first() -> Iterator[T]:
        while not wait([waiting[0]], POLL_SECONDS).done:
            if stop.is_set():
                raise KeyboardInterrupt
        return _replay(*waiting.popleft().result())

    global _job
    _job = job
    waiting = deque["Future[tuple[list[T], AudioError | None]]"]()
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start_worker)
    try:
        for path in paths:
            waiting.append(pool.submit(_collect, path))
            if len(waiting) >= _AHEAD * jobs:
                yield first()
        while waiting:
            yield first()
    except BrokenExecutor as error:
        raise AudioError("a worker was killed, perhaps for memory; give --jobs 1") from error
    finally:
        for worker in multiprocessing.active_children():
            worker.kill()
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1


def _is_pipe(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def _start_worker() -> None:
    """Make a worker ignore signals, and end when its parent does."""
    import multiprocessing

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    Thread(target=exit_with_parent, daemon=True).start()


def _collect(path: str) -> tuple[list[Any], AudioError | None]:
    results: list[Any] = []
    try:
        results.extend(_job(path))
    except AudioError as error:
        return results, error
    return results, None


def _replay(results: list[T], error: AudioError | None) -> Iterator[T]:
    yield from results
    if error:
        raise error
