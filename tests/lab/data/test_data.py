import numpy as np
import pytest

from edge_aec import ConfigError, synthesis
from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.recipe import DataRecipe, SceneRecipe
from edge_aec.lab.data.render import RenderJob
from edge_aec.lab.data.soundscapes import SoundscapeMixer
from edge_aec.lab.data.targets import Targets, activity
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.lab.datasets.manifest import read_manifest
from edge_aec.lab.teachers.probe import ProbeExample, TeacherProbe
from edge_aec.ontology import Tree

TREE = Tree.load()


def manifest(tmp_path, text):
    (tmp_path / "m.tsv").write_bytes(text.encode())
    return read_manifest(tmp_path / "m.tsv")


def sound(source, *labels):
    audio = np.random.default_rng(0).integers(-9000, 9000, (20, 1280), np.int16)
    return CachedClip(RenderJob(None, source, labels, 1, 0), audio, np.zeros((0, 1545), np.uint8))


@pytest.mark.parametrize(
    "text",
    [
        "path\tlabels\nd/a.wav\t/m/05tny_,speech\n",
        '\ufeffMy clips\r\n\r\nLabels, Path\r\n"Bark, SPEECH", d\\a.wav\r\n,\r\n',
        'path;split;labels\nd/a.wav;Train;"bark;/m/0ytgt;/m/0elsewhere"\n',
    ],
)
def test_manifests_as_people_save_them(tmp_path, text):
    (clip,) = manifest(tmp_path, text)
    assert (clip.path, clip.split) == (tmp_path / "d" / "a.wav", "train")
    assert LabelMap(TREE)(clip) == ("bark", "speech")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file\tclass\na.wav\tbark", "columns path, labels"),
        ("path,labels\na.wav,bark,speech", "m.tsv:2: more cells"),
        ("path,labels,split\na.wav,bark,dev", "the split is 'dev'"),
        ("path,labels\na.wav,barkk", "did you mean 'bark'"),
    ],
)
def test_manifest_mistakes(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        list(map(LabelMap(TREE), manifest(tmp_path, text)))


def test_present_absent_and_unknown():
    sounds = [sound("a", "dog"), sound("a", "cat"), sound("b", "rain"), sound("a")]
    targets = Targets(sounds, TREE, DataRecipe(focus=("knock",)), None)
    scores, unknown = targets(sounds[0], np.arange(3))
    state = {x: "?" if unknown[i] else scores[0, i] for i, x in enumerate(TREE.labels)}
    assert [state[x] for x in ("animal", "dog", "bark")] == [1, 1, "?"]
    assert [state[x] for x in ("cat", "meow", "knock")] == [0, 0, 0]
    assert [state[x] for x in ("door", "rain")] == ["?", "?"]
    assert targets(sounds[3], np.arange(3))[1].all()


def test_activity_finds_a_bark_above_traffic():
    power = np.ones(30, np.float32)
    power[10:13] = 100
    assert activity(power)[6:17].round().tolist() == [0] * 4 + [1] * 3 + [0] * 4


def test_scene_targets_are_in_time_with_the_audio_and_seeded():
    sounds = [sound("a", "dog")]
    recipe = SceneRecipe(overlap=0, bed=0, noise=0, sparse=0)
    mixer = SoundscapeMixer(sounds, Targets(sounds, TREE, DataRecipe(), None), recipe, None)
    scene = mixer(np.random.default_rng(3))
    sounding = scene.dry[: 96 * 1280].reshape(96, -1).any(axis=1)
    assert not sounding.all()
    assert ((scene.target[:, TREE.index("dog")] > 0.5) == sounding).mean() > 0.95
    assert not scene.known[sounding, TREE.index("bark")].all()
    assert scene.known[~sounding].mean() > 0.9
    np.testing.assert_array_equal(mixer(np.random.default_rng(3)).features, scene.features)


@pytest.mark.parametrize("label", synthesis.GENERATORS)
def test_synthesis_gives_a_new_sound_each_time(label):
    rng = np.random.default_rng(0)
    waves = [synthesis.GENERATORS[label](rng) for _ in range(5)]
    assert all(np.isfinite(wave).all() and wave.std() > 1e-3 for wave in waves)
    assert len({wave.tobytes() for wave in waves}) == 5


def test_labels_correct_a_teacher_that_mistakes_two_sounds():
    def rows(feature):
        made = np.zeros((2, 1545), np.uint8)
        made[:, 521 + feature] = 255
        return made

    unsure, nodes = np.full((2, 2), 0.2, np.float32), np.array([True, False])
    examples = [
        ProbeExample(rows(i % 2), unsure, np.array([1 - i % 2, 1]), np.ones(2)) for i in range(400)
    ]
    full, half = (TeacherProbe(examples, nodes, strength) for strength in (1, 0.5))
    (first, untouched), (second, _) = (full(rows(i), unsure)[0] for i in (0, 1))
    assert (first > 0.95, second < 0.05, untouched) == (True, True, pytest.approx(0.2))
    assert 0.2 < half(rows(0), unsure)[0, 0] < first
