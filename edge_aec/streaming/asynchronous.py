"""`listen` for asyncio: the loop runs on a thread, and only events cross to the event loop."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Unpack

from edge_aec.events import Event

if TYPE_CHECKING:
    from edge_aec.model.model import Model
    from edge_aec.streaming.listening import SourceLike
    from edge_aec.streaming.selection import Selection

MAX_WAITING = 1024


@asynccontextmanager
async def alisten(
    source: "SourceLike",
    model: "Model | None" = None,
    *,
    duration: float | None = None,
    **selection: "Unpack[Selection]",
) -> AsyncIterator[AsyncIterator[Event]]:
    """Listen on a thread, and give the events to an `async for` loop.

    Leaving the block, by cancellation too, stops listening and frees the device.
    """

    def events(stop: threading.Event) -> Iterator[Event]:
        from edge_aec.streaming.listening import listen  # slow, so it is imported on the thread

        return listen(source, model, duration=duration, stop=stop, **selection)

    channel = _EventChannel(events)
    try:
        yield channel
    finally:
        await channel.close()


class _EventChannel:
    """Carries events from the listening thread to the event loop.

    No event is dropped: behind a slow consumer the thread waits, and the ring loses audio.
    """

    def __init__(self, events: Callable[[threading.Event], Iterator[Event]]) -> None:
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[Event | None] = asyncio.Queue()
        self._room = threading.Semaphore(MAX_WAITING)
        self._stop = threading.Event()
        self._finished = asyncio.Event()
        self._error: Exception | None = None
        threading.Thread(target=self._run, args=[events], name="edge-aec", daemon=True).start()

    def _run(self, events: Callable[[threading.Event], Iterator[Event]]) -> None:
        try:
            for event in events(self._stop):
                if not self._stop.is_set():
                    self._room.acquire()
                    self._loop.call_soon_threadsafe(self._queue.put_nowait, event)
        except Exception as error:
            self._error = error
        with suppress(RuntimeError):  # the event loop has closed already
            self._loop.call_soon_threadsafe(self._queue.put_nowait, None)
            self._loop.call_soon_threadsafe(self._finished.set)

    async def close(self) -> None:
        self._stop.set()
        self._room.release()
        await self._finished.wait()

    def __aiter__(self) -> "_EventChannel":
        return self

    async def __anext__(self) -> Event:
        if (event := await self._queue.get()) is not None:
            self._room.release()
            return event
        self._queue.put_nowait(None)  # for the next to ask
        raise self._error or StopAsyncIteration
