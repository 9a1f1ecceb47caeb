"""An asyncio daemon that owns the microphone. Usage: python own_microphone.py hw:1"""

import asyncio
import signal
import sys
from contextlib import suppress

import edge_aec


async def watch(device: str) -> None:
    while True:
        try:
            async with edge_aec.alisten(edge_aec.Microphone(device)) as events:
                async for event in events:
                    print(event.kind, event.label, flush=True)
        except edge_aec.DeviceError as error:  # the open events have ended already
            print(error, file=sys.stderr)
            await asyncio.sleep(5)


async def main(device: str) -> None:
    task = asyncio.create_task(watch(device))
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    with suppress(asyncio.CancelledError):
        await task  # cancelling it frees the microphone


asyncio.run(main(sys.argv[1]))
