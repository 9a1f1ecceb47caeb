"""An asyncio daemon that owns the microphone. Usage: python own_microphone.py DEVICE"""

import asyncio
import signal
import sys
from contextlib import suppress

import edge_aec


def warn(error: edge_aec.AudioError) -> None:
    print("not listening:", error, file=sys.stderr)  # the open events have ended already


async def watch(device: str) -> None:
    microphone = edge_aec.Microphone(device)
    async with edge_aec.alisten(microphone, reopen=True, on_failure=warn) as events:
        async for event in events:
            print(event.kind, event.label, flush=True)


async def main(device: str) -> None:
    task = asyncio.create_task(watch(device))
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    with suppress(asyncio.CancelledError):
        await task  # cancelling it frees the microphone


asyncio.run(main(sys.argv[1]))
