import dataclasses

import soundfile
from msgspec.structs import replace

from edge_aec.lab.evaluation.fitting import Fit, FittedSound
from edge_aec.lab.exporting.decisions import decide_rules
from edge_aec.lab.exporting.recipe import ExportRecipe
from tests.helpers import hiss


def test_a_fitted_rule_finds_its_sound_and_leaves_the_others(model, scene, tmp_path, caplog):
    clips = {"knock": scene[64_000:128_000], "speech": hiss(3), "music": hiss(3), "": hiss(5)}
    for label, samples in clips.items():
        soundfile.write(tmp_path / f"a{label}.wav", samples, 16_000)
    rows = [f"a{label}.wav,validation,{label},{'' if label else 'yes'}" for label in clips]
    (tmp_path / "clips.csv").write_text("\n".join(["path,split,labels,negative", *rows]))
    lowered = tuple(replace(rule, threshold=0.01) for rule in model.spec.rules)
    model = dataclasses.replace(model, spec=replace(model.spec, rules=lowered))
    recipe = ExportRecipe(fit=Fit(0, {"knock": FittedSound()}))
    with caplog.at_level("INFO", "edge_aec"):
        rules = decide_rules(model, [tmp_path / "clips.csv"], recipe)
    pairs = zip(model.tree.labels, lowered, rules, strict=True)
    assert [label for label, before, after in pairs if before != after] == ["knock"]
    assert "all fitted sounds: recall 1.00, 1.00 with a television, 0.0 false" in caplog.text
