import numpy as np
import pytest

from edge_aec.benchmark.yamnet import HOP, WINDOW, Yamnet
from edge_aec.lab.data.probe_examples import with_probe
from edge_aec.lab.data.recipe import DataRecipe
from edge_aec.lab.teachers.base import at_frames
from edge_aec.lab.teachers.probe import ProbedTeacher, ProbeExample
from edge_aec.lab.teachers.yamnet import YamnetTeacher
from tests.lab.clips import TREE, PitchTeacher, cached, tone


def test_a_frame_lies_between_the_two_windows_that_hold_it():
    scores = np.array([[0], [12], [0]], np.float32)
    expected = [1, 3, 5, 7, 9, 11, 11, 9, 7, 5, 3, 1]
    assert at_frames(scores, np.arange(12))[:, 0] == pytest.approx(expected, abs=1e-5)


def test_yamnet_gives_its_published_scores_in_the_windows_that_hold_a_bark(shared, barks):
    path = shared / "peers/yamnet.tflite"
    teacher = YamnetTeacher(path, TREE)
    loudest = int(np.argmax(np.abs(barks)))
    samples = np.zeros(10 * HOP, np.float32)
    samples[4 * HOP + 500 : 5 * HOP - 500] = barks[max(0, loudest - 2500) :][: HOP - 1000]
    encodings = teacher.encode(0.01 * samples)  # the level does not matter
    dog = teacher.node_scores(encodings)[:, TREE.index("dog")]
    assert len(dog) == 11
    assert np.flatnonzero(dog > 0.1).tolist() == [4, 5]

    yamnet = Yamnet(path)
    window = 0.6 / np.abs(samples).max() * samples[6 * HOP - WINDOW : 6 * HOP]
    published = yamnet.classify(window.astype(np.float32))[0]
    assert teacher.distillation_targets(encodings)[5, :521] == pytest.approx(published, abs=0.08)
    assert dog[5] == pytest.approx(published[yamnet.classes.index("/m/0bt9lr")], abs=0.08)


def test_labels_correct_a_teacher_that_mistakes_two_sounds():
    class Unsure(PitchTeacher):
        def node_scores(self, encodings):
            return np.full((len(encodings), len(TREE)), 0.2, np.float32)

    knock, door, music = map(TREE.index, ("knock", "door", "music"))
    kinds = np.eye(3, dtype=np.uint8)[:2, None]
    weight = np.ones(len(TREE))
    examples = [ProbeExample(kinds[i % 2], weight * (i % 2 == 0), weight) for i in range(400)]
    nodes = TREE.mask(["knock"])
    full, half = (ProbedTeacher(Unsure(), TREE, examples, nodes, x) for x in (1, 0.5))
    first, second = (full.node_scores(kind)[0] for kind in kinds)
    assert first[door] == first[knock] > 0.95
    assert second[knock] < 0.05
    assert first[music] == pytest.approx(0.2)
    assert 0.2 < half.node_scores(kinds[0])[0, knock] < first[knock]


def test_a_lone_window_is_doubted_and_a_sound_in_two_windows_is_kept():
    knock = TREE.index("knock")
    unknown = np.zeros(len(TREE))
    examples = [ProbeExample(np.zeros((1, 3), np.uint8), unknown, unknown)]
    teacher = ProbedTeacher(PitchTeacher(), TREE, examples, TREE.mask(["knock"]), 1)
    encodings = np.zeros((8, 3), np.uint8)
    encodings[[1, 4, 5], 0] = 1
    scores = teacher.node_scores(encodings)[:, knock]
    assert scores == pytest.approx([0, 0.5, 0, 0, 1, 1, 0, 0], abs=0.01)


def test_the_probe_learns_from_a_mistake_outside_a_clips_clearest_windows():
    misleading = np.concatenate([tone("music", 60), np.zeros(30 * 1280), tone("fire_alarm", 6)])
    clips = [cached(misleading, "music") for _ in range(100)]
    clips += [cached(tone("knock", 12), "knock"), cached(np.zeros(12 * 1280), "fire_alarm")]
    recipe = DataRecipe(focus=("fire_alarm",), teacher_correction=1)
    fire = TREE.index("fire_alarm")
    assert PitchTeacher().node_scores(clips[0].encodings)[-1, fire] == 1
    corrected = with_probe(PitchTeacher(), clips, TREE, recipe)
    assert corrected.node_scores(clips[0].encodings)[-1, fire] < 0.5
