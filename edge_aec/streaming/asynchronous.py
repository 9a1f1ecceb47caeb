"""`listen` for asyncio: the loop runs on a thread, and only events cross to the event loop."""

import asyncio
import copy
import inspect
import queue
import threading
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from edge_aec.errors import AudioError
from edge_aec.events import Event

if TYPE_CHECKING:
    from edge_aec.audio.pcm import Samples
    from edge_aec.streaming.arguments import AudioLike, ModelLike
    from edge_aec.streaming.listening import FailureCallback
    from edge_aec.streaming.selection import Selection

MAX_WAITING = 1024
_CHUNKS_AHEAD = 16
_READ_BYTES = 1 << 16


@asynccontextmanager
async def alisten(
    source: "AudioLike | AsyncIterable[Samples]",
    model: "ModelLike" = None,
    *,
    sample_rate: int | None = None,
    channels: int = 1,
    duration: float | None = None,
    reopen: bool = False,
    on_failure: "FailureCallback | None" = None,
    **selection: "Unpack[Selection]",
) -> AsyncIterator[AsyncIterator[Event]]:
    """Listen on a thread, and give the events to an `async for` loop.

    Leaving the block, by cancellation too, stops listening and frees the device. An async
    iterator is read on the event loop, and `on_failure` is called there.
    """
    loop = asyncio.get_running_loop()

    def report(error: AudioError) -> None:
        if on_failure:
            loop.call_soon_threadsafe(on_failure, error)

    def events(audio: "AudioLike", stop: threading.Event) -> Iterator[Event]:
        from edge_aec.streaming.listening import listen  # slow, so it is imported on the thread

        return listen(
            audio,
            model,
            sample_rate=sample_rate,
            channels=channels,
            duration=duration,
            stop=stop,
            reopen=reopen,
            on_failure=report if callable(on_failure) else on_failure,
            **selection,
        )

    async with AsyncExitStack() as stack:
        if isinstance(source, AsyncIterable):
            chunks = _ChunkChannel(source)
            stack.push_async_callback(chunks.close)
            source = iter(chunks)
        channel = _EventChannel(partial(events, source))
        stack.push_async_callback(channel.close)
        yield channel


class _ChunkChannel:
    """Carries audio from the event loop to the listening thread, reading only a little ahead."""

    def __init__(self, source: AsyncIterable[Any]) -> None:
        self._loop = asyncio.get_running_loop()
        self._queue = queue.SimpleQueue[tuple[Any, BaseException | None] | None]()
        self._room = asyncio.Semaphore(_CHUNKS_AHEAD)
        self._task = asyncio.create_task(self._read(source))

    async def _read(self, source: AsyncIterable[Any]) -> None:
        try:
            async for chunk in _chunks_of(source):
                # A copy, since the source may fill the same buffer again.
                kept = bytes(chunk) if isinstance(chunk, memoryview) else copy.copy(chunk)
                self._queue.put((kept, None))
                await self._room.acquire()
        except Exception as error:
            self._queue.put((b"", error))
        finally:
            self._queue.put(None)

    def __iter__(self) -> Iterator[Any]:
        from edge_aec.audio.source import POLL_SECONDS

        while True:
            try:
                item = self._queue.get(timeout=POLL_SECONDS)
            except queue.Empty:
                yield b""
                continue
            if item is None:
                return
            chunk, error = item
            if error:
                raise error
            self._loop.call_soon_threadsafe(self._room.release)
            yield chunk

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])


async def _chunks_of(source: Any) -> AsyncIterator[Any]:
    """Read a stream by size, because iterating over one would wait for the ends of lines."""
    if inspect.iscoroutinefunction(getattr(source, "read", None)):
        while chunk := await source.read(_READ_BYTES):
            yield chunk
    else:
        async for chunk in source:
            yield chunk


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
