"""A camera's audio, over RTSP, RTMP or HTTP, as a source."""

import os
import queue
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from typing import Literal, NamedTuple

from edge_aec.audio.pace import mark_ahead
from edge_aec.audio.pcm import check_format
from edge_aec.audio.source import (
    NOTHING_YET,
    POLL_SECONDS,
    STALL_SECONDS,
    Block,
    check_channel,
    pick_channel,
)
from edge_aec.errors import AudioError
from edge_aec.utils import urls

Encoding = Literal["mulaw", "alaw", "s16le"]
OPEN_SECONDS = 10.0
_AUDIO_ONLY_SECONDS = 4.0  # for an RTSP camera to send audio without its video
_LONGEST_GAP_SECONDS = 60.0  # a longer jump in the timestamps is the camera setting its clock
_SCHEMES = "rtsp", "rtsps", "rtmp", "rtmps", "http", "https"
_SYSTEM_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
_OPTIONS = {
    "rtsp_transport": "tcp",
    # A server's answer must not make FFmpeg open a local file.
    "protocol_whitelist": "tcp,tls,http,https,rtp,rtsp,rtsps,rtmp,rtmps",
    "format_whitelist": (
        "rtsp,wav,w64,aiff,au,ogg,aac,loas,mp3,ac3,eac3,amr,flac,mov,matroska,flv,live_flv,"
        "mpegts,mpeg,asf,avi,dhav,mulaw,alaw,s16le"
    ),
    "analyzeduration": "500000",
}


class _UnavailableError(AudioError):
    """The camera is away or has no such stream, so asking in another way would not help."""


class _LoginError(_UnavailableError):
    """The camera refused the password."""


class _NoTrackError(AudioError):
    """No audio track was found in the time allowed."""


class _StreamRequest(NamedTuple):
    url: urls.Url
    options: dict[str, str]
    seconds: float = OPEN_SECONDS  # allowed until the first audio


class NetworkStream:
    """A camera's audio as a source.

    `encoding` and `rate` are for HTTP audio that has no container, and `channel`, counted from 1,
    picks one channel. `name` holds neither the password nor the path.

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
        channel: int | None = None,
    ) -> None:
        check_channel(channel)
        self.url = urls.parse(url, _SCHEMES)
        if password:
            self.url = self.url._replace(password=password, other_password=None)
        self.name = self.url.name
        self._channel = channel
        self._encoding = encoding
        self._options = _OPTIONS | {"tls_verify": "1" if verify else "0"}
        if encoding:
            rate = rate or 8000
            check_format(rate, 1)
            self._options["sample_rate"] = str(rate)

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        return pick_channel(mark_ahead(self._negotiate(seconds)), self._channel)

    def _negotiate(self, seconds: float) -> Generator[Block, None, None]:
        """Yield the stream's blocks, asking in other ways for as long as no audio has come."""
        request = _StreamRequest(self.url, self._options | _authorities())
        if self.url.scheme.startswith("rtsp"):
            audio_only = request.options | {"allowed_media_types": "audio"}
            request = _StreamRequest(self.url, audio_only, _AUDIO_ONLY_SECONDS)
        has_audio = False
        while True:
            try:
                with closing(self._receive(request, seconds)) as blocks:
                    for block in blocks:
                        has_audio = has_audio or len(block.samples) > 0
                        yield block
                return
            except AudioError as error:
                if has_audio or not (other := _other_request(request, error)):
                    raise
                request = other

    def _receive(self, request: _StreamRequest, seconds: float) -> Generator[Block, None, None]:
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
                with closing(self._decode(request, seconds, leaving)) as blocks:
                    all(map(send, blocks))
                send(None)
            except Exception as error:
                send(error)

        threading.Thread(target=read, name="edge-aec stream", daemon=True).start()
        patience = request.seconds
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

    def _decode(
        self, request: _StreamRequest, seconds: float, leaving: threading.Event
    ) -> Generator[Block, None, None]:
        import av

        from edge_aec.audio.compressed import GapFinder, audio_track, float_blocks

        def frames(track: av.AudioStream) -> Iterator[av.AudioFrame]:
            for packet in container.demux():  # all tracks, or video alone would hold this up
                if leaving.is_set():
                    return
                if packet.stream is track:
                    with suppress(av.InvalidDataError):  # one lost packet is no fault
                        yield from track.decode(packet)

        try:
            with av.open(
                request.url.whole,
                "r",
                self._encoding,
                container_options=request.options,
                timeout=(request.seconds, STALL_SECONDS + 1),
                metadata_errors="ignore",
            ) as container:
                if not (track := audio_track(container)):
                    raise _NoTrackError(
                        "has no audio that can be decoded; switch it on in the camera"
                    )
                gaps = GapFinder(track, longest_gap=_LONGEST_GAP_SECONDS)
                for block in float_blocks(frames(track), gaps, seconds):
                    check_format(block.rate, block.samples.shape[1], AudioError)
                    yield block
                if (container.size or 0) <= 0:
                    raise AudioError("the server ended the stream; check the camera")
        # FFmpeg's own text, and so its traceback, holds the address.
        except av.HTTPUnauthorizedError as error:
            raise _LoginError(f"{error.strerror}; check the user and the password") from None
        except (av.HTTPNotFoundError, av.error.ConnectionRefusedError) as error:
            raise _UnavailableError(f"{error.strerror}; check the address and the camera") from None
        except av.FFmpegError as error:
            fix = "check the address, the password, the certificate and that the camera sends audio"
            raise AudioError(f"{error.strerror}; {fix}") from None


def _other_request(failed: _StreamRequest, error: AudioError) -> _StreamRequest | None:
    """Return a request that may succeed where this one gave no audio."""
    url = failed.url
    options = dict(failed.options)
    if isinstance(error, _LoginError) and url.other_password:
        return failed._replace(url=url._replace(password=url.other_password, other_password=None))
    if isinstance(error, _UnavailableError):
        return None
    if options.pop("allowed_media_types", None):  # some send audio only along with their video
        return _StreamRequest(url, options)
    if isinstance(error, _NoTrackError) and "probesize" not in options:  # it may start late
        return _StreamRequest(
            url, options | {"analyzeduration": "7000000", "probesize": "32000000"}
        )
    return None


def _authorities() -> dict[str, str]:
    """Name the system's certificate authorities, which PyAV's wheels look for elsewhere."""
    import ssl

    path = ssl.get_default_verify_paths().cafile or _SYSTEM_AUTHORITIES
    return {"ca_file": path} if os.path.exists(path) else {}
