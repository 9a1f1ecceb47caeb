"""A camera's audio, over RTSP or HTTP, as a source."""

import queue
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from typing import Literal

from edge_aec.audio.pcm import check_format
from edge_aec.audio.source import NOTHING_YET, POLL_SECONDS, STALL_SECONDS, Block
from edge_aec.errors import AudioError
from edge_aec.utils import urls

Encoding = Literal["mulaw", "alaw", "s16le"]
OPEN_SECONDS = 10.0
_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "audio",
    # A server's answer must not make FFmpeg open a local file.
    "protocol_whitelist": "tcp,tls,http,https,rtp,rtsp,rtsps",
    "format_whitelist": "rtsp,wav,ogg,aac,mp3,flac,mov,matroska,flv,mpegts,au,mulaw,alaw,s16le",
    "analyzeduration": "500000",
}


class NetworkStream:
    """A camera's audio as a source.

    `encoding` and `rate` are for HTTP audio that has no container. `name` holds no password.

    A stream that ends has failed, unless its server stated a length.
    """

    live = True

    def __init__(
        self,
        url: str,
        *,
        password: str | None = None,
        verify: bool = True,
        encoding: Encoding | None = None,
        rate: int | None = None,
    ) -> None:
        address = urls.parse(url, ("rtsp", "rtsps", "http", "https"))
        self._url = address._replace(password=password or address.password).whole
        self.name = address.name
        self._encoding = encoding
        self._options = _OPTIONS | {"tls_verify": "1" if verify else "0"}
        if encoding:
            rate = rate or 8000
            check_format(rate, 1)
            self._options["sample_rate"] = str(rate)

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        """Open the stream, and yield its blocks.

        FFmpeg waits on a thread of its own, so a stall is seen in time whatever it does.
        """
        arrivals = queue.Queue[Block | Exception | None](8)
        leaving = threading.Event()

        def send(item: Block | Exception | None) -> bool:
            while not leaving.is_set():
                with suppress(queue.Full):
                    arrivals.put(item, timeout=POLL_SECONDS)
                    return True
            return False

        def read() -> None:
            try:
                with closing(self._decode(seconds, leaving)) as blocks:
                    all(map(send, blocks))
                send(None)
            except Exception as error:
                send(error)

        threading.Thread(target=read, name="edge-aec stream", daemon=True).start()
        patience = OPEN_SECONDS
        try:
            while patience > 0:
                try:
                    item = arrivals.get(timeout=POLL_SECONDS)
                    patience = STALL_SECONDS
                except queue.Empty:
                    item = NOTHING_YET
                    patience = patience - POLL_SECONDS
                if isinstance(item, Exception):
                    raise item
                if item is None:
                    return
                yield item
            raise AudioError("has stalled: no audio arrives; check the camera and the network")
        finally:
            leaving.set()

    def _decode(self, seconds: float, leaving: threading.Event) -> Generator[Block, None, None]:
        import av

        from edge_aec.audio.compressed import float_blocks

        def frames(container: av.container.InputContainer) -> Iterator[av.AudioFrame]:
            track = container.streams.audio[0]
            for packet in container.demux():  # all tracks, or video alone would hold this up
                if leaving.is_set():
                    return
                if packet.stream is track:
                    with suppress(av.InvalidDataError):  # one lost packet is no fault
                        yield from track.decode(packet)

        timeouts = OPEN_SECONDS, STALL_SECONDS + 1
        try:
            with av.open(
                self._url,
                "r",
                self._encoding,
                container_options=self._options,
                timeout=timeouts,
                metadata_errors="ignore",
            ) as container:
                if not container.streams.audio or not container.streams.audio[0].codec_context:
                    raise AudioError("has no audio that can be decoded; switch it on in the camera")
                for block in float_blocks(frames(container), seconds):
                    check_format(block.rate, block.samples.shape[1], AudioError)
                    yield block
                if (container.size or 0) <= 0:
                    raise AudioError("the server ended the stream; check the camera")
        except av.FFmpegError as error:  # its own text, and so its traceback, holds the address
            fix = "check the address, the password, the certificate and that the camera sends audio"
            raise AudioError(f"{error.strerror}; {fix}") from None
