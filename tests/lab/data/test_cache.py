import shutil

import numpy as np
import soundfile

from edge_aec.lab.data import cache
from edge_aec.lab.data.recipe import DataRecipe
from edge_aec.lab.datasets.clip import Clip
from tests.lab.clips import TREE, PitchTeacher, tone


def test_each_clip_is_cached_once_with_the_teachers_encodings(tmp_path):
    for label in ("knock", "music"):
        soundfile.write(tmp_path / f"{label}.wav", tone(label, 20) / 2, 16_000)
    clips = [Clip(tmp_path / f"{label}.wav", "a", labels=(label,)) for label in ("knock", "music")]
    jobs = cache.plan(clips, TREE, DataRecipe(focus=("knock",)))
    (knock, music), skipped = cache.prepare(jobs, PitchTeacher(), tmp_path / "cache")
    assert not skipped
    assert sum(x.stat().st_size for x in tmp_path.glob("cache/*.audio")) == 2 * 2 * 20 * 1280
    np.testing.assert_array_equal(knock.encodings, [[1, 0, 0]] * 5)
    np.testing.assert_array_equal(music.encodings, [[0, 1, 0]] * 5)


def test_an_edit_to_any_synthesis_file_renames_the_synthesized_shards(tmp_path, monkeypatch):
    code = shutil.copytree(cache.SYNTHESIS_CODE, tmp_path / "synthesis")
    monkeypatch.setattr(cache, "SYNTHESIS_CODE", code)
    jobs = cache.plan([], TREE, DataRecipe(synthesized={"knock": 2}))
    before = cache.shard_name(jobs, None)
    assert cache.shard_name(jobs, None) == before
    with (code / "tones.py").open("a") as file:
        file.write("TOP_HZ = 7000\n")
    assert cache.shard_name(jobs, None) != before
