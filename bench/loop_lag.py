"""Prints how late a 1 ms timer ever is under `alisten`. Usage: loop_lag.py hw:1|FILE"""

import asyncio
import sys
import time

import edge_aec


async def listen(source):
    async with edge_aec.alisten(source, duration=None if isinstance(source, str) else 10) as events:
        async for _ in events:
            pass


async def main(source):
    task = asyncio.create_task(listen(source))
    lags = []
    while not task.done():
        began = time.perf_counter()
        await asyncio.sleep(0.001)
        lags.append(1e3 * (time.perf_counter() - began) - 1)
    await task
    print(f"{max(lags):.1f} ms; {sum(lag > 10 for lag in lags)} of {len(lags)} over 10 ms")


given = edge_aec.Microphone(sys.argv[1]) if sys.argv[1].startswith("hw:") else sys.argv[1]
asyncio.run(main(given))
