import re
import shutil
import subprocess
import sys

import msgspec

from edge_aec.exporting.recipe import ExportRecipe
from edge_aec.ontology import Node, Tree
from edge_aec.settings import keys, read_toml
from edge_aec.training.recipe import Recipe
from tests.helpers import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_python_examples_run(usb, alarm, scene_file, tmp_path):
    usb.plug_in("USB Mic", 1, alarm)
    shutil.copy(scene_file, tmp_path / "kitchen.wav")
    command = [sys.executable, "-c", "\n".join(blocks("docs/python.md", "python"))]
    output = subprocess.check_output(command, cwd=tmp_path, env=usb.env, text=True, timeout=60)
    assert "start smoke_alarm" in output
    assert "alarm at" in output


def test_the_example_tree_loads(tmp_path):
    (tmp_path / "tree.toml").write_text(*blocks("docs/tree.md", "toml"))
    assert (
        Tree.load(tmp_path / "tree.toml").describe("spin_cycle") == "Washing machine > Spin cycle"
    )


def test_every_recipe_key_is_documented():
    page = (ROOT / "docs/recipes.md").read_text()
    wanted = {*keys(msgspec.inspect.type_info(Recipe))} - {*Node.__struct_fields__}
    assert [key for key in wanted if not re.search(rf"[`.[]{key}[]`]", page)] == []


def test_the_model_card_lists_every_source(model):
    card = (ROOT / "docs/model-card.md").read_text()
    assert [source for source in model.spec.sources if source not in card] == []


def test_the_bundled_rules_come_from_the_export_recipe(model):
    recipe = read_toml(ROOT / "export/home.toml", ExportRecipe)
    for written, bundled in zip(recipe.rules_for(model.tree), model.spec.rules, strict=True):
        assert bundled.threshold >= written.threshold
        assert msgspec.structs.replace(bundled, threshold=written.threshold) == written
