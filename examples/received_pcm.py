"""An asyncio daemon that is sent 16 kHz mono s16le. Usage: python received_pcm.py SOCKET"""

import asyncio
import sys

import edge_aec

model = edge_aec.Model.load()  # every connection shares it


async def handle_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    detector = edge_aec.Detector(model, sample_rate=16_000)
    try:
        while pcm := await reader.read(32_000):
            for event in await asyncio.to_thread(detector.push, pcm):
                print(event.kind, event.label, flush=True)
        for event in detector.flush():
            print(event.kind, event.label, flush=True)
    finally:
        writer.close()


async def main(path: str) -> None:
    async with await asyncio.start_unix_server(handle_connection, path) as server:
        await server.serve_forever()


asyncio.run(main(sys.argv[1]))
