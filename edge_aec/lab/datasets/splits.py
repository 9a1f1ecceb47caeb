"""Divides clips between splits, or hides their labels, and never divides a recording."""

import hashlib
import logging
import math
import os
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from edge_aec.lab.datasets.clip import SPLITS, Clip

log = logging.getLogger(__name__)


def select_split(clips: Sequence[Clip], wanted: str) -> list[Clip]:
    """Return the clips of one split, except those whose recording is also in a later one."""
    later = SPLITS[SPLITS.index(wanted) + 1 :]
    taken = {name for clip in clips if clip.split in later for name in _names(clip)}
    own = [clip for clip in clips if clip.split == wanted]
    kept = [clip for clip in own if taken.isdisjoint(_names(clip))]
    if shared := len(own) - len(kept):
        log.warning("left out %d %s clips whose file or group is in a later split", shared, wanted)
    return kept


def hold_out(clips: Sequence[Clip], share: float) -> list[Clip]:
    """Move that share of each label's training recordings to `test` and `validation` in turn."""
    label_of = {_names(c)[0]: c.labels[:1] for c in clips if c.split == "train" and c.labelled}
    recordings = defaultdict(list)
    moved = dict[str, str]()
    for name in sorted(label_of, key=_shuffled):
        recordings[label_of[name]].append(name)
    for names in recordings.values():
        count = min(math.ceil(share * len(names)), len(names) - 1)
        moved |= {name: ("test", "validation")[i % 2] for i, name in enumerate(names[:count])}
    return [
        replace(clip, split=moved.get(_names(clip)[0], "train")) if clip.split == "train" else clip
        for clip in clips
    ]


def hide_labels(clips: Sequence[Clip], fraction: float, seed: int) -> list[Clip]:
    """Keep the labels of that fraction of each label's clips, rounded up.

    A larger fraction keeps those and more.
    """
    places = defaultdict(list)
    kept = set[int]()
    rng = random.Random(seed)
    for place, clip in enumerate(clips):
        places[clip.labelled, clip.labels[:1]].append(place)
    for own in places.values():
        rng.shuffle(own)
        kept.update(own[: math.ceil(round(fraction * len(own), 6))])
    return [clip if place in kept else clip.unlabelled() for place, clip in enumerate(clips)]


def _names(clip: Clip) -> list[str]:
    """List what identifies the clip's recording, the widest first."""
    return [*filter(None, [clip.recording]), os.path.abspath(clip.path)]


def _shuffled(name: str) -> tuple[bytes, str]:
    """Return a sort key that does not change when the data moves to another folder."""
    return hashlib.sha256(os.fsencode(os.path.basename(name))).digest(), name
