"""Applies a recipe's choice of sounds and labels to the clips of a run."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from edge_aec.lab.data.recipe import DataRecipe
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.ontology import Tree

log = logging.getLogger(__name__)


def filter_tree(tree: Tree, recipe: DataRecipe) -> Tree:
    """Keep the nodes that the recipe chooses. With `only = ["dog"]`, a bark is a dog."""
    nearest = _nearest(tree, recipe)
    nodes = []
    for node in (x for x in tree.nodes if nearest.get(x.label) == x.label):
        if recipe.only:
            below = [x for x in tree.nodes if nearest.get(x.label) == node.label and x != node]
            names = (name for x in below for name in (x.label, x.audioset_id, *x.also) if name)
            node = msgspec.structs.replace(node, parent=None, also=(*node.also, *names))
        nodes.append(node)
    return Tree(nodes, tree.credit)


def _nearest(tree: Tree, recipe: DataRecipe) -> dict[str, str]:
    """Map each label to the node that it counts as. Labels under `without` have no entry."""
    tree.mask([*recipe.only, *recipe.without])  # raises on an unknown label
    return {
        label: next((x for x in reversed(path) if x in recipe.only or not recipe.only), "")
        for label, path in tree.paths.items()
        if set(path).isdisjoint(recipe.without)
    }


def filter_clips(clips: Sequence[Clip], whole: Tree, recipe: DataRecipe) -> list[Clip]:
    """Relabel clips with slugs of the filtered tree, and leave out those of other sounds."""
    labels = LabelMap(whole)
    nearest = _nearest(whole, recipe)
    chosen = []
    for clip in clips:
        vague = clip.events is None and labels.is_vague(clip)
        clip = labels.resolve(clip)
        own = {nearest.get(label) for label in clip.labels}
        if None in own or (own == {""} and clip.events is None):
            continue
        if clip.events is not None:
            spans = (span._replace(label=nearest[span.label]) for span in clip.events)
            chosen.append(clip.timed(span for span in spans if span.label))
        else:
            chosen.append(replace(clip, labels=() if vague else tuple(sorted(filter(None, own)))))
    if labels.passed_over:
        names = ", ".join(name for name, _ in labels.passed_over.most_common(3))
        count = len(labels.passed_over)
        log.info("passed over %d classes that the tree lacks, such as %s", count, names)
    return chosen
