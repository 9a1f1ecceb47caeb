"""Builds a manifest of openly licensed talk, music and sound effects from Debian 12 packages.

Usage: python scripts/debian_audio.py DIR   (needs apt-get and dpkg-deb; installs nothing)
"""

import csv
import random
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import soundfile

from edge_aec.audio.files import SUFFIXES, AudioFile
from edge_aec.audio.source import read_all
from edge_aec.errors import AudioError
from edge_aec.features import SAMPLE_RATE

# Mostly electronic: drum machines pass for knocks, and synthesizers for sirens and alarms.
MORE_MUSIC = {
    "a7xpg-data": "sounds",
    "ardentryst": "Music",
    "asc-music": "music",
    "colobot-common-sounds": "music",
    "freedroidrpg-data": "music",
    "fretsonfire-songs-muldjord": "songs",
    "fretsonfire-songs-sectoid": "songs",
    "frozen-bubble-data": "snd",
    "gunroar-data": "musics",
    "mu-cade-data": "musics",
    "nexuiz-music": "cdtracks",
    "noiz2sa-data": "sounds",
    "parsec47-data": "sounds",
    "planetblupi-music-ogg": "music",
    "rrootage-data": "sounds",
    "titanion-data": "musics",
    "torus-trooper-data": "musics",
    "tumiki-fighters-data": "sounds",
    "ufoai-music": "music",
    "warmux-data": "music",
    "widelands-data": "music",
}
# Package, folder to take from, label, split, and the most minutes to keep.
# Whole packages are held out, so that validation and test have voices and composers of their own.
SOURCES = [
    ("fillets-ng-data-cs", "sound", "speech", "train", 30),
    ("ktuberling-data", "sounds", "speech", "train", 12),
    ("asterisk-core-sounds-en-g722", "sounds", "", "train", 4),
    ("asterisk-core-sounds-it-g722", "sounds", "", "train", 4),
    ("asterisk-moh-opsound-g722", "moh", "music", "train", 8),
    ("wesnoth-1.16-music", "music", "music", "train", 30),
    ("warzone2100-music", "music", "music", "train", 15),
    ("hedgewars-data", "Music", "music", "train", 20),
    ("hedgewars-data", "Sounds", "", "train", 10),
    ("fillets-ng-data", "music", "music", "train", 12),
    ("wesnoth-1.16-data", "sounds", "", "train", 8),
    ("megaglest-data", "megaglest", "", "train", 20),
    ("ufoai-sound", "sound", "", "train", 15),
    ("widelands-data", "sound", "", "train", 10),
    ("lmms-common", "samples", "", "train", 10),
    *((package, folder, "music", "train", 60) for package, folder in MORE_MUSIC.items()),
    ("fillets-ng-data-nl", "sound", "speech", "validation", 90),
    ("hyperrogue-music", "music", "music", "validation", 40),
    ("singularity-music", "music", "music", "validation", 40),
    ("marsshooter-data", "music", "music", "validation", 40),
    ("starfighter-data", "music", "music", "validation", 40),
    ("asterisk-core-sounds-fr-g722", "sounds", "speech", "test", 30),
    ("asterisk-core-sounds-es-g722", "sounds", "speech", "test", 30),
    ("asterisk-core-sounds-ru-g722", "sounds", "speech", "test", 30),
    ("supertux-data", "music", "music", "test", 90),
    ("flare-game", "music", "music", "test", 30),
    ("drascula-music", "audio", "music", "test", 40),
    ("xmoto-data", "Musics", "music", "test", 20),
    ("extremetuxracer-data", "music", "music", "test", 15),
]
TONES = re.compile("beep|tone|monkeys")  # among the telephone prompts


def unpack(package: str, folder: Path) -> Path:
    if not (folder / package).exists():
        subprocess.run(["apt-get", "download", package], cwd=folder, check=True)
        archive = next(folder.glob(f"{package}_*.deb"))
        subprocess.run(["dpkg-deb", "-x", archive, folder / package], check=True)
    for bundle in (folder / package).rglob("*.pk3"):
        zipfile.ZipFile(bundle).extractall(bundle.parent)
    return folder / package


def write_excerpt(path: Path, out: Path, length: int) -> None:
    samples = read_all(AudioFile(path))
    middle = samples[max(0, len(samples) - length) // 2 :][:length]
    soundfile.write(out, middle.clip(-1, 1), SAMPLE_RATE)


def main(out: Path) -> None:
    (out / "packages").mkdir(parents=True, exist_ok=True)
    rows = [("path", "source", "split", "labels")]
    for package, folder, label, split, minutes in SOURCES:
        root = unpack(package, out / "packages")
        files = sorted(
            path
            for path in root.rglob("*")
            if path.suffix in SUFFIXES and folder in path.relative_to(root).parts
        )
        random.Random(0).shuffle(files)
        (out / package).mkdir(exist_ok=True)
        if split != "train":
            seconds = 180
        elif package in MORE_MUSIC:
            seconds = 120
        else:
            seconds = 45
        left = minutes * 60 * SAMPLE_RATE
        for number, path in enumerate(files):
            name = f"{package}/{folder}_{number}_{path.stem}.flac"
            if split == "test" and label == "speech" and TONES.search(path.stem):
                continue
            if package in MORE_MUSIC and label == "music" and soundfile.info(path).duration < 15:
                continue  # a sound effect
            try:
                if not (out / name).exists():
                    write_excerpt(path, out / name, seconds * SAMPLE_RATE)
            except AudioError as error:
                print(f"{path}: {error}", file=sys.stderr)
                continue
            rows.append((name, package, split, label))
            left -= soundfile.info(out / name).frames
            if left <= 0:
                break
    with (out / "manifest.tsv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
