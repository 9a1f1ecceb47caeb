"""One definition of a false event, and its use in tuning and in `evaluate`."""

from pathlib import Path

import pytest
import soundfile

from edge_aec.errors import ConfigError
from edge_aec.lab.datasets.clip import Annotation, Clip
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.lab.datasets.manifest import read_manifest, write_manifest
from edge_aec.lab.evaluation.detections import Detection
from edge_aec.lab.evaluation.false_events import (
    can_be_false,
    count_events,
    false_events,
    judged_presence,
    scorable_clips,
)
from edge_aec.lab.evaluation.frame_scores import score_clip
from edge_aec.lab.evaluation.run import choose_clips, evaluate
from edge_aec.lab.evaluation.tuning import Budget, tune
from edge_aec.ontology import Tree

TREE = Tree.load()
DOG = Detection(5, 6, "dog", 5.3)


def weak(*labels, path=Path()):
    return Clip(path, "", labels=labels)


@pytest.mark.parametrize(
    ("label", "false"), [("dog", False), ("bark", False), ("animal", False), ("cat", True)]
)
def test_a_weak_label_covers_its_whole_branch(label, false):
    assert false_events(TREE, weak(label), [DOG]) == ([DOG] if false else [])
    assert can_be_false(TREE, weak(label), "dog") == false


@pytest.mark.parametrize(("offset", "false"), [(4.9, False), (4.7, True)])
def test_a_strong_label_must_overlap_within_the_collar(offset, false):
    clip = weak().timed([Annotation(1, offset, "bark")])
    assert false_events(TREE, clip, [DOG]) == ([DOG] if false else [])
    assert can_be_false(TREE, clip, "dog")


def test_an_excuse_covers_descendants_and_only_its_own_sound():
    assert false_events(TREE, weak("meow"), [DOG], {"dog": ["cat"]}) == []
    assert false_events(TREE, weak("cat"), [DOG], {"dog": ["meow"]}) == [DOG]
    assert false_events(TREE, weak("meow"), [DOG], {"knock": ["cat"]}) == [DOG]


def test_a_child_that_starts_with_its_parent_is_one_event():
    assert count_events(TREE, [DOG, DOG._replace(label="bark"), DOG._replace(label="knock")]) == 2


def test_only_unlabelled_clips_are_left_out():
    clips = scorable_clips([weak(), weak("background"), weak("/m/0none")], LabelMap(TREE))
    assert [false_events(TREE, clip, [DOG]) for clip in clips] == [[DOG], [DOG]]


@pytest.fixture(scope="module")
def knock(tmp_path_factory, scene):
    """Four seconds with a knock from 0.5 s to 1.5 s."""
    path = tmp_path_factory.mktemp("knock") / "knock.wav"
    soundfile.write(path, scene[64_000:128_000], 16_000)
    return path


@pytest.mark.parametrize(
    ("labels", "events", "false"),
    [
        ((), None, 0),
        (("knock",), None, 0),
        (("cat",), None, 1),
        (("background",), None, 1),
        ((), [Annotation(0.5, 1.5, "knock")], 0),
        ((), [Annotation(3.5, 4, "knock")], 1),
    ],
)
def test_tuning_and_evaluate_agree(model, knock, labels, events, false):
    clip = weak(*labels, path=knock)
    clips = [weak("knock", path=knock), clip.timed(events) if events else clip]
    assert evaluate(model, clips, {"labels": ["knock"]}).results.false_events == false
    clips = scorable_clips(clips, LabelMap(model.tree))
    scores = [score_clip(model, clip) for clip in clips]
    node = model.tree.index("knock")
    tuned = tune(model, clips, scores, {"knock": Budget(0)})[node]
    assert (tuned.threshold > model.spec.rules[node].threshold) == (false > 0)


def test_a_misspelt_excuse_is_refused(model):
    with pytest.raises(ConfigError, match="firework"):
        tune(model, [], [], {"knock": Budget(0, ("firework",))})


def test_a_budget_out_of_reach_is_a_warning(model, knock, caplog):
    clips = scorable_clips([weak("background", path=knock)], LabelMap(model.tree))
    scores = score_clip(model, clips[0])
    scores.fine[..., model.tree.index("knock")] = 1
    tune(model, clips, [scores], {"knock": Budget(0)})
    assert "knock misses its budget: 900.0 false events an hour" in caplog.text


@pytest.mark.parametrize(
    ("labels", "judged"),
    [
        ((), {"dog", "toilet_flush"}),
        (("water",), {"dog", "toilet_flush", "speech", "animal"}),
        (("bird",), {"dog", "toilet_flush", "speech", "running_water"}),
    ],
)
def test_a_negative_lacks_home_sounds_but_may_hold_ambient_ones(labels, judged):
    (clip,) = scorable_clips([Clip(Path(), "", labels=labels, negative=True)], LabelMap(TREE))
    sounds = ["dog", "toilet_flush", "speech", "animal", "running_water"]
    events = [DOG._replace(label=sound) for sound in sounds]
    assert {event.label for event in false_events(TREE, clip, events)} == judged
    assert judged_presence(TREE, sounds, [clip])[1].tolist() == [[x in judged for x in sounds]]


def test_a_manifests_negatives_are_evaluated_but_stay_unlabelled(model, knock, tmp_path):
    table = tmp_path / "clips.csv"
    table.write_text(f"path,labels,Negative\n{knock},,Yes\nunknown.wav,,no")
    write_manifest(tmp_path / "copy.tsv", read_manifest(table))
    (clip,) = choose_clips([tmp_path / "copy.tsv"], None)
    assert not clip.labelled
    assert evaluate(model, [clip], {"labels": ["knock"]}).results.false_events == 1
    table.write_text("path,labels,negative\na.wav,,perhaps")
    with pytest.raises(ConfigError, match=r"clips\.csv:2: `negative` is 'perhaps'"):
        read_manifest(table)
