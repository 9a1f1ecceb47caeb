import re
import shutil
import subprocess
import sys

import msgspec

from edge_aec.config import Config, read_config
from edge_aec.decoding.rules import Rule
from edge_aec.lab.exporting.recipe import ExportRecipe
from edge_aec.lab.training.recipe import Recipe
from edge_aec.ontology import Node, Tree
from edge_aec.utils.toml import keys, read_toml
from tests.helpers import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_python_examples_run(usb, alarm, scene_file, tmp_path):
    usb.plug_in("USB Device", 1, alarm)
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


def test_every_export_key_is_documented():
    page = (ROOT / "docs/export.md").read_text()
    wanted = {*keys(msgspec.inspect.type_info(ExportRecipe))} - {*Rule.__struct_fields__}
    assert [key for key in wanted if not re.search(rf"[`.]{key}[.`]", page)] == []


def test_the_model_card_lists_every_source(model):
    card = (ROOT / "docs/model-card.md").read_text()
    assert [source for source in model.spec.sources if source not in card] == []


def test_the_bundled_rules_come_from_the_export_recipe(model):
    recipe = read_toml(ROOT / "export/home.toml", ExportRecipe)
    for written, bundled in zip(recipe.rules_for(model.tree), model.spec.rules, strict=True):
        assert bundled.threshold >= written.threshold
        fitted = {"threshold": written.threshold, "maskers": written.maskers}
        assert msgspec.structs.replace(bundled, **fitted) == written


def test_the_configuration_page_has_every_key_and_an_example_that_loads(tmp_path):
    page = (ROOT / "docs/configuration.md").read_text()
    wanted = keys(msgspec.inspect.type_info(Config))
    assert [key for key in wanted if not re.search(rf"[`[]{key}[].`]", page)] == []
    (tmp_path / "c.toml").write_text(*blocks("docs/configuration.md", "toml"))
    config = read_config([tmp_path / "c.toml"])
    assert config.sources["Garden"].password_file == str(tmp_path / "camera-password")
    assert config.web


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in titles
                ]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    pages = [page.name for page in (ROOT / "docs").glob("*.md")]
    assert [name for name in pages if f"](docs/{name}) |" not in readme] == []


def test_every_path_and_module_that_the_manual_names_exists():
    folders = "bench|edge_aec|experiments|export|firmware_configs|recipes|scripts|trees"
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        text = page.read_text()
        for path in re.findall(rf"(?<![\w/.-])(?:{folders})/[\w./-]*[\w/]", text):
            assert (ROOT / path).exists(), (page.name, path)
        for module in re.findall(r"python -m ([\w.]+)", text):
            path = ROOT / module.replace(".", "/")
            assert path.is_dir() or path.with_suffix(".py").exists(), (page.name, module)
