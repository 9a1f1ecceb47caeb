"""What a recording's header says about when it was made and how long it is."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import av

from edge_aec.audio.compressed import audio_track
from edge_aec.history.clock import fixed_offset

_AUDIOMOTH = re.compile(r"Recorded at (\d\d:\d\d:\d\d \d\d/\d\d/\d{4}) \((UTC[-+:\d]*)\)")
_DATE_AND_TIME = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)[T ](\d\d)\D(\d\d)(?:\D(\d\d))?(.*)")
# A recorder's clock that was never set starts in 1904, 1970, 1980 or 2000.
RECORDING_YEARS = range(2001, 2200)


class Metadata(NamedTuple):
    seconds: float | None = None
    made: datetime | None = None  # without a time zone, it is in local time
    is_container_time: bool = False  # said to be UTC, which cameras do not all keep to
    may_be_end: bool = False


def read_metadata(path: str, count_frames: bool = False) -> Metadata:
    """Read a header. A file that does not open gives nothing, and fails when it is heard.

    An MP3's stated length can be an estimate; `count_frames` makes it exact.
    """
    options = {"protocol_whitelist": "none"}
    with (
        suppress(av.FFmpegError, OSError),
        open(path, "rb") as file,
        av.open(file, "r", container_options=options, metadata_errors="ignore") as container,
    ):
        track = audio_track(container)
        tags = {**(track.metadata if track else {}), **container.metadata}
        seconds = container.duration / av.time_base if container.duration else None
        kind = container.format.name
        if track and (kind == "aac" or (kind == "mp3" and count_frames)):
            ticks = sum(packet.duration or 0 for packet in container.demux(track))
            seconds = float(ticks * (track.time_base or 0))
        return _dated({key.lower(): value for key, value in tags.items()}, seconds)
    return Metadata()


def _dated(tags: Mapping[str, str], seconds: float | None) -> Metadata:
    if found := _AUDIOMOTH.search(tags.get("comment", "")):
        with suppress(ValueError):
            made = datetime.strptime(found[1], "%H:%M:%S %d/%m/%Y")
            if made.year in RECORDING_YEARS:
                return Metadata(seconds, made.replace(tzinfo=fixed_offset(found[2])))
    date = tags.get("date", "")
    created = tags.get("creation_time", "")
    broadcast_wave = f"{date}T{created}"  # FFmpeg gives its date and its time apart
    for text in (tags.get("com.apple.quicktime.creationdate", ""), broadcast_wave, date):
        if stated := _moment(text):
            return Metadata(seconds, stated)
    stated = _moment(created)
    is_utc = bool(stated and stated.tzinfo)
    is_android = any(key.startswith("com.android.") for key in tags)  # which tags it as it stops
    return Metadata(seconds, stated, is_utc, may_be_end=is_android)


def _moment(text: str) -> datetime | None:
    if found := _DATE_AND_TIME.fullmatch(text.strip()):
        with suppress(ValueError):
            moment = datetime.fromisoformat("{}-{}-{}T{}:{}:{}{}".format(*found.groups("00")))
            return moment if moment.year in RECORDING_YEARS else None
    return None
