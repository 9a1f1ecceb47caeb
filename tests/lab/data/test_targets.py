import numpy as np
import pytest

from edge_aec.lab.data.activity import activity
from edge_aec.lab.data.recipe import DataRecipe
from edge_aec.lab.data.targets import Targets
from tests.lab.clips import TREE, PitchTeacher, cached, tone


def test_present_absent_and_unknown():
    sound = tone("music", 20)
    clips = [cached(sound, "dog"), cached(sound, "cat"), cached(sound, "rain", source="b")]
    clips.append(cached(sound))
    targets = Targets(clips, TREE, DataRecipe(focus=("knock",)), None)
    scores, unknown = targets(clips[0], np.arange(3))
    state = {x: "?" if unknown[i] else scores[0, i] for i, x in enumerate(TREE.labels)}
    assert [state[x] for x in ("animal", "dog", "bark")] == [1, 1, "?"]
    assert [state[x] for x in ("cat", "meow", "knock")] == [0, 0, 0]
    assert [state[x] for x in ("door", "rain")] == ["?", "?"]
    assert targets(clips[3], np.arange(3))[1].all()


def test_activity_finds_a_bark_above_traffic():
    power = np.ones(30, np.float32)
    power[10:13] = 100
    assert activity(power)[6:17].round().tolist() == [0] * 4 + [1] * 3 + [0] * 4


def test_the_teacher_places_a_weak_label_in_time():
    samples = tone("music", 90)
    samples[42 * 1280 : 48 * 1280] = tone("knock", 6)
    clip = cached(samples, "knock")
    scores, _ = Targets([clip], TREE, DataRecipe(), PitchTeacher())(clip, np.arange(90))
    knock = scores[:, TREE.index("knock")]
    assert knock[42:48].tolist() == [1] * 6
    assert not knock[:30].any()
    np.testing.assert_allclose(knock, knock[::-1], atol=1e-3)  # so it is neither early nor late


def test_a_label_lowers_what_the_teacher_wrongly_hears():
    clips = [cached(tone("knock", 12), "dog"), cached(tone("knock", 12))]
    recipe = DataRecipe(focus=("knock",), label_veto=0.8)
    targets = Targets(clips, TREE, recipe, PitchTeacher())
    knock = [targets(clip, np.arange(1))[0][0, TREE.index("knock")] for clip in clips]
    assert knock == pytest.approx([0.2, 1], abs=1e-3)
