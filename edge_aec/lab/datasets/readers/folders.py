"""Folders of audio: `[SPLIT/]LABEL/.../clip.wav`, or recordings at the top."""

from pathlib import Path

from edge_aec.audio.files import audio_under
from edge_aec.lab.datasets.clip import SPLITS, Clip
from edge_aec.lab.datasets.readers import audacity

_UNLABELLED = ("unlabelled", "unlabeled")
_SPLITS = {split: split for split in SPLITS} | {"val": "validation", "valid": "validation"}


def read(root: Path, labelled: bool = True) -> list[Clip]:
    """Read a folder of audio. A label file beside a recording counts instead of its folder."""
    paths = [Path(name) for name in audio_under(root)]
    folders = [[x.lower() for x in path.relative_to(root).parts[:-1]] for path in paths]
    # `train` is also a sound, so a folder is a split only among other splits.
    tops = {names[0] for names in folders if names} - {*_UNLABELLED}
    has_splits = tops <= _SPLITS.keys() and (
        tops != {"train"} or any(len(names) > 1 for names in folders)
    )
    clips = []
    for path, names in zip(paths, folders, strict=True):
        split = _SPLITS[names.pop(0)] if has_splits and names and names[0] in _SPLITS else "train"
        labels = tuple(name for name in names[:1] if labelled and name not in _UNLABELLED)
        clip = Clip(path, root.absolute().name, split, labels)
        clips.append(audacity.with_labels(clip) if labelled else clip)
    return clips
