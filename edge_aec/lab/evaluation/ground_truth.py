"""What a clip's labels say about each of the sounds that are scored."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_aec.lab.datasets.clip import Annotation, Clip
from edge_aec.ontology import Tree

Mask = NDArray[np.bool_]


def presence(tree: Tree, sounds: Sequence[str], clips: Sequence[Clip]) -> tuple[Mask, Mask]:
    """Return the masks (positive, negative), each of shape (clips, sounds).

    A bark is a dog, but a dog may or may not bark, so that pair is in neither mask.
    """
    columns = [tree.index(label) for label in sounds]
    given = [tree.mask(clip.labels) for clip in clips]
    positive = np.array([tree.with_ancestors(mask)[columns] for mask in given])
    possible = np.array([tree.with_descendants(mask)[columns] for mask in given])
    return positive, ~positive & ~possible


def true_events(tree: Tree, sounds: Sequence[str], clip: Clip, seconds: float) -> list[Annotation]:
    """List each sound's events with those of its descendants, joined where they touch."""
    events: list[Annotation] = []
    for sound in sounds:
        for onset, offset, label in clip.events or ():
            offset = min(offset, seconds)
            if sound not in tree.paths[label] or onset >= offset:
                continue
            if events and events[-1].label == sound and onset <= events[-1].offset:
                events[-1] = events[-1]._replace(offset=max(offset, events[-1].offset))
            else:
                events.append(Annotation(onset, offset, sound))
    return events
