import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import edge_aec
from edge_aec.lab.datasets.clip import Annotation, Clip
from edge_aec.lab.evaluation.clip_metrics import level_accuracies
from edge_aec.lab.evaluation.detections import Detection
from edge_aec.lab.evaluation.inference import ClipPrediction
from edge_aec.lab.evaluation.metrics import measure
from edge_aec.lab.evaluation.run import evaluate
from edge_aec.ontology import Tree
from tests.helpers import assert_one_line, hiss, run

TREE = Tree.load()


def weak(labels, tags, *detected):
    found = [Detection(1, 2, label, 1.3) for label in detected]
    return ClipPrediction(Clip(Path(), "", labels=labels), 900, np.array(tags), np.zeros(0), found)


def strong(events, detections, frames):
    clip = Clip(Path(), "").timed(Annotation(*event) for event in events)
    return ClipPrediction(
        clip, len(frames), frames.max(axis=0), frames, [Detection(*x) for x in detections]
    )


def test_clip_measures_worked_out_by_hand():
    predictions = [
        weak(("bark",), [0.9, 0.1], "bark"),
        weak(("bark",), [0.3, 0.4]),
        weak(("cat",), [0.5, 0.8], "bark", "cat"),
        weak(("dog",), [0.99, 0.0], "bark"),  # it may be a bark, so that is no mistake
    ]
    results = measure(predictions, TREE, ["bark", "cat"], 0.08, [])
    bark, cat = results.sounds.values()
    assert (bark.average_precision, cat.average_precision) == pytest.approx(((1 + 2 / 3) / 2, 1))
    assert (bark.f1, cat.f1, results.macro_f1, bark.recall) == (0.5, 1, 0.75, 0.5)
    assert (results.false_events, results.false_per_hour, bark.false_per_hour) == (1, 1, 4)
    assert results.accuracy_by_level == [0.75, 0.75, 1]
    assert results.confusions == {"bark": {"bark": 1, "cat": 1}, "cat": {"cat": 1}}
    assert (results.event_f1, results.psds1, results.time_to_report) == (None, None, None)


def test_a_guess_beside_the_label_is_right_at_the_parents_level():
    assert level_accuracies(TREE, [["bark"], ["bark"]], ["howl", "meow"]) == [0, 0.5, 1]


def test_timed_measures_worked_out_by_hand():
    events = [(10, 20, "knock"), (30, 34, "knock"), (50, 52, "knock"), (70, 80, "siren")]
    detections = [
        (10.1, 21.5, "knock", 10.4),  # within both collars
        (31, 34, "knock", 31.6),  # a late onset
        (60, 61, "knock", 60.2),  # false
        (70, 80, "siren", 71),
    ]
    frames = np.zeros((100, 2))
    frames[10:20, 0] = frames[31:32, 0] = frames[70:80, 1] = 0.9
    results = measure([strong(events, detections, frames)], TREE, ["knock", "siren"], 1.0, [])
    knock = results.sounds["knock"]
    assert (knock.event_f1, results.event_f1) == pytest.approx((1 / 3, 2 / 3))
    assert knock.segment_f1 == pytest.approx(2 * 13 / (16 + 16))
    assert (knock.false_events, knock.false_per_hour) == (1, pytest.approx(36))
    assert (knock.time_to_report, results.time_to_report) == pytest.approx((1.0, 1.0))
    # Below 0.9 the whole clip is on: one false event in 100 s, which PSDS2 takes as a hit of
    # all, since a tenth of it is true. Two classes' mean less their deviation is the lower one.
    assert results.psds1 == pytest.approx(1 / 3)
    assert results.psds2 == pytest.approx(1)


def test_events_of_a_child_count_for_its_parent():
    events = [(1, 3, "bark"), (2.5, 5, "howl")]
    frames = np.zeros((10, 1))
    results = measure([strong(events, [(1, 5, "dog", 1.5)], frames)], TREE, ["dog"], 1.0, [])
    assert (results.event_f1, results.false_events) == (1, 0)


@pytest.fixture(scope="module")
def home(tmp_path_factory, scene):
    folder = tmp_path_factory.mktemp("home")
    stereo = np.repeat(np.stack([scene, scene], axis=1), 3, axis=0)
    soundfile.write(folder / "<script>alert(1)<.wav", stereo, 48_000)
    labels = "0.6\t3.6\tDoorbell\n4.5\t5.5\tknock\n11.5\t18.5\tSmoke alarm\n"
    (folder / "<script>alert(1)<.txt").write_text(labels)
    (folder / "background").mkdir()
    soundfile.write(folder / "background/hiss.wav", hiss(5), 16_000)
    return folder


def test_it_hears_what_detect_and_tag_hear(model, home):
    path = next(home.glob("*.wav"))
    sounds = ["smoke_alarm", "doorbell", "knock"]
    (prediction,) = evaluate(model, [Clip(path, "", labels=tuple(sounds))], {}).predictions
    events = [event for event in edge_aec.detect(path) if event.label in sounds]
    starts = {x.id: x.emitted_at for x in events if x.kind == "start"}
    wanted = sorted((x.onset, x.offset, x.label, starts[x.id]) for x in events if x.kind == "end")
    assert len(wanted) == 3
    assert prediction.detections == wanted
    assert prediction.tags.tolist() == [edge_aec.tag(path)[sound] for sound in sounds]


def test_text_json_and_a_page_that_stands_alone(home, tmp_path):
    result = run("evaluate", "--data", home, "--format", "json", "--html", tmp_path / "r.html")
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)
    assert (found["clips"], found["timed_clips"], found["macro_f1"]) == (2, 2, 1)
    assert 0 < found["sounds"]["knock"]["time_to_report"] < 1
    assert found["segment_f1"] > 0.5
    page = (tmp_path / "r.html").read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search("<script|src=|href=|url\\(", page)
    assert (page.count("<polyline"), page.count('class="labelled" x')) == (3, 3)
    text = run("evaluate", "--data", home).stdout
    assert re.search(rf"PSDS2 +{found['psds2']:.3f}", text)


def test_bad_files_are_listed_and_the_rest_are_scored(home, tmp_path):
    (tmp_path / "cut.wav").write_bytes(b"RIFF")
    rows = [f"{home}/background/hiss.wav,,,", "gone.wav,1,2,Dog", "cut.wav,1,2,Dog"]
    soundfile.write(tmp_path / "short.wav", hiss(2), 16_000)
    table = ["filename,onset,offset,event_label", *rows, "short.wav,500,1500,Dog"]
    (tmp_path / "t.csv").write_text("\n".join(table))
    result = run("evaluate", "--data", tmp_path / "t.csv", "--format", "jsonl")
    found = json.loads(result.stdout)
    assert (result.returncode, found["clips"], len(found["skipped"])) == (1, 1, 3)
    assert "a label ends at 1500 s" in result.stderr
    assert "Traceback" not in result.stderr


def test_training_clips_are_not_scored_unasked(home, tmp_path):
    (tmp_path / "m.csv").write_text("path,labels,split\na.wav,dog,train\nb.wav,dog,validation")
    assert_one_line(run("evaluate", "--data", tmp_path / "m.csv"), 2, "give --split validation")


def evaluate_without(packages, data):
    """Run the command as if the packages were not installed."""
    script = f"""
import sys
class Missing:
    def find_spec(name, path, target=None):
        if name in {packages}:
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Missing)
from edge_aec.cli.main import main
sys.exit(main())
"""
    command = [sys.executable, "-c", script, "evaluate", "--data", data]
    return subprocess.run(command, capture_output=True, text=True)


def test_weak_labels_need_neither_sed_scores_eval_nor_pandas(home, tmp_path):
    rows = [f"{next(home.glob('*.wav'))},knock", f"{home}/background/hiss.wav,background"]
    (tmp_path / "m.csv").write_text("\n".join(["path,labels", *rows]))
    result = evaluate_without(["sed_scores_eval", "pandas"], tmp_path / "m.csv")
    assert result.returncode == 0, result.stderr
    assert re.search(r"mAP +1.000", result.stdout)


@pytest.mark.parametrize("package", ["sed_scores_eval", "pandas"])
def test_strong_labels_name_the_missing_extra(home, package):
    result = evaluate_without([package], home)
    assert result.returncode == 2
    assert re.search(rf"{package}.* is not installed.*\[eval\]", result.stderr.splitlines()[-1])
    assert "Traceback" not in result.stderr
