"""Builds a manifest from a list of clips in packages and repositories.

A source is a Debian 12 package or, with a commit, a GitHub repository, which is cloned to
CLONES/owner+name/repo unless it is there already.
"""

import csv
import hashlib
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from debian_audio import unpack

from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_parts
from edge_aec.features import SAMPLE_RATE
from edge_aec.ontology import Tree

LONGEST_SECONDS = 30


def read_original(clip: dict[str, str], clones: Path, packages: Path) -> bytes:
    if not clip["commit"]:
        return (unpack(clip["source"], packages) / clip["path"]).read_bytes()
    clone = clones / clip["source"].replace("/", "+") / "repo"
    if not clone.exists():
        address = f"https://github.com/{clip['source']}"
        subprocess.run(["git", "clone", "--bare", "--filter=blob:none", address, clone], check=True)
    name = f"{clip['commit']}:{clip['path']}"
    return subprocess.check_output(["git", "-C", clone, "cat-file", "blob", name])


def write_opening(original: bytes, path: Path) -> None:
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(original)
        samples = next(read_parts(AudioFile(file.name), LONGEST_SECONDS * SAMPLE_RATE))
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, samples / max(1, np.abs(samples).max()), SAMPLE_RATE)


def build(clip_list: Path, split: str, clones: Path, out: Path) -> None:
    (out / "packages").mkdir(parents=True, exist_ok=True)
    nodes = {node.label: node for node in Tree.load().nodes}
    with clip_list.open(encoding="utf-8", newline="") as file:
        clips = list(csv.DictReader(file, delimiter="\t"))
    rows = []
    for clip in clips:
        source = clip["source"].replace("/", "+")
        group = hashlib.sha256(f"{source}/{clip['path']}".encode()).hexdigest()[:12]
        name = f"{source}/{group}.flac"
        if not (out / name).exists():
            write_opening(read_original(clip, clones, out / "packages"), out / name)
        labels = [nodes[label] for label in clip["label"].split()]
        rows.append(
            {
                "path": name,
                "seconds": f"{soundfile.info(out / name).duration:.2f}",
                "source": source,
                "split": split,
                "group": group,
                "labels": ",".join(node.audioset_id or node.label for node in labels),
                "label_names": ",".join(node.name for node in labels),
                "source_class": clip["source_class"],
                "negative": clip["negative"],
            }
        )
    with (out / "manifest.tsv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter="\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
