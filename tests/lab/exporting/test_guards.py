"""Export loses no taught sound, and claims no licence that the weights cannot have."""

import dataclasses

import msgspec
import pytest
import torch

from edge_aec import ConfigError, Model
from edge_aec.decoding.rules import Rule
from edge_aec.fewshot import enrolment
from edge_aec.fewshot.examples import cut_example
from edge_aec.lab.exporting.description import describe
from edge_aec.lab.exporting.recipe import ExportRecipe
from edge_aec.lab.exporting.run import export
from edge_aec.lab.nn.checkpoint import BUNDLED_WEIGHTS, Checkpoint
from tests.helpers import detect_samples, started
from tests.homes import TUNE, chime, recording


@pytest.fixture
def checkpoint(model, scene):
    """The bundled weights, with features to calibrate on as a training run has."""
    features = model.lfbe(scene)
    scenes = torch.from_numpy(features[: len(features) // 32 * 32])
    return dataclasses.replace(Checkpoint.load(BUNDLED_WEIGHTS), scenes=scenes)


@pytest.fixture
def taught(model, tmp_path):
    examples = [cut_example(f"take {seed}", recording(chime(TUNE), seed)) for seed in range(3)]
    path = tmp_path / "mine.tflite"
    path.write_bytes(enrolment.teach(model, "Washer", examples).content)
    return path


def test_taught_sounds_move_to_the_new_network(checkpoint, taught, tmp_path):
    before = Model.load(taught)
    checkpoint.save(tmp_path / "run.pt")
    export(tmp_path / "run.pt", [taught])
    after = Model.load(taught)
    assert after.exported != before.exported
    examples = [enrolment.sounds_of(model)["washer"].examples for model in (before, after)]
    assert examples[0] == examples[1]
    assert "washer" in started(detect_samples(recording(chime(TUNE), 50), model=after))


@pytest.mark.parametrize("fault", ["another network", "damaged"])
def test_nothing_is_written_if_they_cannot_move(checkpoint, taught, tmp_path, fault):
    if fault == "damaged":
        content = bytearray(taught.read_bytes())
        content[-100] ^= 1
        taught.write_bytes(content)
    else:
        with torch.random.fork_rng():
            torch.manual_seed(0)
            checkpoint = dataclasses.replace(checkpoint, network=checkpoint.description.build())
    before = taught.read_bytes()
    checkpoint.save(tmp_path / "run.pt")
    with pytest.raises(ConfigError, match=r"would erase its taught sounds.*teach --again"):
        export(tmp_path / "run.pt", [tmp_path / "other.tflite", taught])
    assert taught.read_bytes() == before
    assert not (tmp_path / "other.tflite").exists()


@pytest.mark.parametrize("licence", ["MIT", "CC BY-SA 4.0", "CC BY-NC 4.0", "CC BY-NC-SA 3.0"])
def test_only_weights_of_ones_own_may_have_another_licence(checkpoint, licence):
    recipe = ExportRecipe(licence=licence)
    with pytest.raises(ConfigError, match=r"must stay under CC BY-NC-SA 4\.0"):
        describe(checkpoint, recipe)
    own = msgspec.structs.replace(checkpoint.description, from_bundled=False)
    assert describe(dataclasses.replace(checkpoint, description=own), recipe).licence == licence


@pytest.mark.parametrize("licence", ["not stated", "CC-BY-NC-SA-4.0", "cc by-nc-sa 4.0"])
def test_the_bundled_licence_may_be_spelt_otherwise(checkpoint, licence):
    assert describe(checkpoint, ExportRecipe(licence=licence)).licence == "CC BY-NC-SA 4.0"


@pytest.mark.parametrize("inherits", [True, False])
def test_a_recipe_can_decline_the_bundled_rules(checkpoint, model, inherits):
    recipe = ExportRecipe(inherit_rules=inherits, rules={"knock": Rule(default=True)})
    spec = describe(checkpoint, recipe)
    assert spec.rules[model.tree.index("cough")].default == inherits
    assert spec.licence == model.spec.licence
