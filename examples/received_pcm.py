"""An asyncio daemon that is sent 16 kHz mono s16le. Usage: python received_pcm.py SOCKET"""

import asyncio
import sys

import edge_aec

model = edge_aec.Model.load()  # every connection shares it


async def handle_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        async with edge_aec.alisten(reader, model, sample_rate=16_000) as events:
            async for event in events:
                print(event.kind, event.label, flush=True)
    except edge_aec.AudioError as error:
        print(error, file=sys.stderr)
    finally:
        writer.close()


async def main(path: str) -> None:
    async with await asyncio.start_unix_server(handle_connection, path) as server:
        await server.serve_forever()


asyncio.run(main(sys.argv[1]))
