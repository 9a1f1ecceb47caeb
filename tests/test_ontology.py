import json

import numpy as np
import pytest

from edge_aec import ConfigError
from edge_aec.lab.evaluation.home_classes import read_classes
from edge_aec.ontology import Tree

DCASE = "alarm blender cat dishes dog electric_shaver frying running_water speech vacuum_cleaner"


def load(tmp_path, text):
    (tmp_path / "tree.toml").write_text(text)
    return Tree.load(tmp_path / "tree.toml")


def test_household_tree():
    tree = Tree.load()
    assert tree.describe("bark") == "Animal > Dog > Bark"
    assert tree.paths["doorbell"] == ("door", "doorbell")
    assert tree.nodes[tree.index("co_alarm")].audioset_id is None
    assert {*DCASE.split(), "music", "beep"} <= set(tree.labels)


def test_the_bundled_model_has_the_household_tree(model):
    assert model.tree.nodes == Tree.load().nodes


def test_every_id_is_in_audioset_and_every_home_class_is_on(corpus, model):
    ontology = json.loads((corpus.parent / "audioset" / "ontology.json").read_text())
    ours = {node.audioset_id for node in model.tree.nodes}
    also = {x for node in model.tree.nodes for x in node.also}
    assert ours | also <= {entry["id"] for entry in ontology} | {None}
    on = {
        n.audioset_id for n, r in zip(model.spec.nodes, model.spec.rules, strict=True) if r.default
    }
    for home in read_classes(corpus / "home_classes.tsv"):
        assert home.positive_ids <= ours
        assert home.positive_ids & on


def test_own_tree_in_any_order(tmp_path):
    tree = load(tmp_path, '[nodes]\nspin_cycle = {parent = "washer"}\nwasher = {name = "Wäsche"}')
    assert tree.labels == ("washer", "spin_cycle")
    assert tree.describe("spin_cycle") == "Wäsche > Spin cycle"
    assert tree.with_descendants(np.array([True, False])).tolist() == [True, True]
    assert tree.with_ancestors(np.array([True, False])).tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[nodes]\ndog = {}\nbark = {parent = "dgo"}', "did you mean 'dog'"),
        ('[nodes]\na = {parent = "b"}\nb = {parent = "a"}', "loop"),
        ('[nodes]\n"My Dog" = {}', "not a slug"),
        ('[nodes]\na = {audioset_id = "/m/1"}\nb = {also = ["/m/1"]}', "both use /m/1"),
        ('[nodes]\na = {parnet = "b"}', "did you mean 'parent'"),
        ("[nodes]", "1 to 2000 nodes"),
        ("format = 2\n[nodes]\na = {}", "upgrade"),
        ("nodes = [", "not UTF-8 TOML"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, text)
