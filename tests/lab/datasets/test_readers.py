"""Data as people have it."""

import csv
import io
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from edge_aec import ConfigError
from edge_aec.audio.source import read_all
from edge_aec.lab.data.recipe import DataRecipe
from edge_aec.lab.datasets.clip import Annotation, Clip, Segment
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.lab.datasets.manifest import write_manifest
from edge_aec.lab.datasets.readers import read_data
from edge_aec.lab.datasets.selection import filter_clips, filter_tree
from edge_aec.lab.datasets.splits import hide_labels, hold_out, select_split
from edge_aec.ontology import Tree
from tests.helpers import ROOT

TREE = Tree.load()
AUDIOSET = "audioset/balanced_train_segments_head.csv"
PUBLISHED = ["desed/weak.tsv", "desed/test_dcase2018.tsv", "desed/unlabel_in_domain_head.tsv"]


def make(folder, **files):
    """`a__b_wav` is a/b.wav."""
    for name, text in files.items():
        path = folder / ".".join(name.replace("__", "/").rsplit("_", 1))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return folder


def content(clips):
    return [replace(clip, path=clip.path.name) for clip in clips]


def resolved(path, tree=TREE):
    return [LabelMap(tree).resolve(clip) for clip in read_data(path)]


def resaved(text, separator, decimal):
    """As a spreadsheet does: it keeps the space before a quote, pads rows and rewrites numbers."""
    rows = list(csv.reader(text.splitlines(), delimiter="\t" if "\t" in text else ","))
    width = max(map(len, rows))
    out = io.StringIO()

    def cell(value):
        number = value.strip().replace(".", "", 1).isdigit() and "." in value
        return f"{float(value):.10g}".replace(".", decimal) if number else value

    padded = ([*map(cell, row), *[""] * (width - len(row))] for row in [["Labels"], [], *rows, []])
    csv.writer(out, delimiter=separator, lineterminator="\r\n").writerows(padded)
    return "\ufeff" + out.getvalue()


def test_the_published_desed_tables(shared):
    weak, strong, unlabelled = (read_data(shared / name) for name in PUBLISHED)
    assert (len(weak), len(strong)) == (1578, 288)
    assert weak[0].labels == ("alarm_bell_ringing", "speech")
    assert weak[0].recording == "youtube/KK227gPpRn4"
    assert strong[0].events == (Annotation(0, 9.971, "vacuum_cleaner"),)
    rows = (shared / PUBLISHED[1]).read_text().splitlines()[1:]
    assert sum(len(clip.events) for clip in strong) == len({x for x in rows if x.split()[1:]})
    assert not any(clip.labelled for clip in unlabelled)
    desed = Tree.load(ROOT / "trees/desed.toml")
    assert {x for clip in resolved(shared / PUBLISHED[0], desed) for x in clip.labels} == {
        *desed.labels
    }
    # In the household tree, a ringing alarm could be a doorbell, so that clip denies none.
    assert not filter_clips(weak, TREE, DataRecipe())[0].labelled


def test_the_published_audioset_table(shared):
    clips = read_data(shared / AUDIOSET)
    assert len(clips) == len((shared / AUDIOSET).read_text().splitlines()) - 3
    assert (clips[0].labels, clips[0].segment) == (("/m/09x0r", "/t/dd00088"), (30, 40))
    assert LabelMap(TREE)(clips[0]) == ("speech",)


@pytest.mark.parametrize("name", [*PUBLISHED, AUDIOSET])
@pytest.mark.parametrize(("separator", "decimal"), [("\t", "."), (",", "."), (";", ",")])
def test_as_spreadsheets_on_windows_save_them(shared, tmp_path, name, separator, decimal):
    copy = tmp_path / (shared / name).name
    copy.write_bytes(resaved((shared / name).read_text(), separator, decimal).encode())
    assert content(read_data(copy)) == content(read_data(shared / name))


def test_desed_audio_is_found_in_its_own_layout(tmp_path):
    make(
        tmp_path,
        metadata__train__synthetic_tsv="filename\tonset\toffset\tevent_label\n"
        "1.wav\t2\t3\tDog\n1.wav\t0.5\t1\tRunning water\n2.wav\t\t\t\n",
        audio__train__synthetic__1_flac="",
        audio__validation__synthetic__1_wav="",
    )
    one, two = resolved(tmp_path / "metadata/train/synthetic.tsv")
    assert one.path == tmp_path / "audio/train/synthetic/1.flac"
    assert one.events == (Annotation(0.5, 1, "running_water"), Annotation(2, 3, "dog"))
    assert (two.labelled, two.events, two.path.exists()) == (True, (), False)


@pytest.mark.parametrize(
    "name",
    [
        "Yabcdefghij",
        "YYabcdefghij",
        "Yabcdefghij_3",
        "YYabcdefghij_3.000_5.000",
        "Yabcdefghij_3000_5000",
    ],
)
@pytest.mark.parametrize("cut", [True, False])
def test_audioset_audio_cut_or_whole(tmp_path, name, cut):
    ramp = np.linspace(0, 0.9, 9 * 16_000, dtype=np.float32)
    soundfile.write(tmp_path / f"{name}.wav", ramp[48_000:80_000] if cut else ramp, 16_000, "FLOAT")
    make(
        tmp_path, s_csv='# YTID, start_seconds, end_seconds, positive_labels\nYabcdefghij, 3, 5, ""'
    )
    (clip,) = read_data(tmp_path / "s.csv")
    np.testing.assert_array_equal(read_all(Segment(clip.path, clip.segment)), ramp[48_000:80_000])


def test_esc50_keeps_its_folds_and_a_recording_in_one(tmp_path):
    rows = ["1-7-A-0.wav,1,0,sea_waves,True,7,A", "4-8-A-1.wav,4,1,dog,True,8,A"]
    rows += ["5-8-B-1.wav,5,1,dog,True,8,B", "2-9-A-2.wav,2,2,can_opening,False,9,A"]
    header = "filename,fold,target,category,esc10,src_file,take"
    make(tmp_path, meta__esc50_csv="\n".join([header, *rows]), **{"audio__1-7-A-0_wav": ""})
    clips = resolved(tmp_path)
    assert clips[0].path == tmp_path / "audio/1-7-A-0.wav"
    assert [clip.labels for clip in select_split(clips, "train")] == [("waves",), ()]
    assert (len(select_split(clips, "validation")), len(select_split(clips, "test"))) == (0, 1)


def test_a_folder_for_each_class(tmp_path):
    names = ["Dog__a_WAV", "Smoke alarm__hall__b_mp3", "background__c_wav", "train__d_wav"]
    make(tmp_path, **dict.fromkeys([*names, "unlabelled__e_wav", "f_wav", "Dog__._a_wav"], ""))
    make(tmp_path, Dog__a_txt="Recorded by a neighbour, CC0")
    (tmp_path / "Dog/loop").symlink_to(tmp_path)
    assert {clip.path.stem: (clip.labels, clip.events) for clip in resolved(tmp_path)} == {
        "a": (("dog",), None),
        "b": (("smoke_alarm",), None),
        "c": ((), ()),
        "d": (("train",), None),
        "e": ((), None),
        "f": ((), None),
    }


def test_split_folders_hold_also_when_labels_are_ignored(tmp_path):
    make(tmp_path, train__dog__a_wav="", Val__dog__b_wav="", test__cat__c_wav="")
    found = {(clip.split, clip.labels) for clip in read_data(tmp_path)}
    assert found == {("train", ("dog",)), ("validation", ("dog",)), ("test", ("cat",))}
    (clip,) = select_split(read_data(tmp_path, labelled=False), "train")
    assert (clip.path.name, clip.labelled) == ("a.wav", False)


@pytest.mark.parametrize(
    "text",
    [
        "1.500000\t2.000000\tbark\n\\\t100.0\t4000.0\n7.000000\t7.000000\tSmoke alarm\n",
        "\ufeffHall\r\n\r\n1,5\t2\tAnimal > Dog > Bark\r\n7\t7,5\tSMOKE_ALARM\r\n\t\t\r\n",
        "start;end;label\n1,5;2;bark\n7;7,5;smoke alarm",
        '"1.5","2","bark"\n"7","7.5","smoke alarm"',
    ],
)
def test_audacity_labels(tmp_path, text):
    make(tmp_path, hall_txt=text, hall_flac="")
    for path in (tmp_path, tmp_path / "hall.txt", tmp_path / "hall.flac"):
        (clip,) = resolved(path)
        assert clip.path == tmp_path / "hall.flac"
        assert clip.events == (Annotation(1.5, 2, "bark"), Annotation(7, 7.5, "smoke_alarm"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("dgo__a_wav", "", "did you mean 'dog'"),
        ("t_tsv", "filename\tevent_labels\na.wav\tVacum_cleaner", "did you mean 'vacuum_cleaner'"),
        ("t_tsv", "filename\tevent_lables\na.wav\tDog", "no header row"),
        ("t_tsv", "filename\tonset\toffset\tevent_label\na.wav\t3\t1\tDog", "t.tsv:2: '3' to '1'"),
        ("t_csv", "ytid,start_seconds,end_seconds,positive_labels\n#NAME?,0,1,", "for a formula"),
        ("t_txt", "1\t2\tdog\n3\t4\t\n", "t.txt:2: the label is empty"),
        ("t_txt", "1\t2\tdog\n3:00\t3:01\tdog\n", "give seconds"),
        ("t_txt", "#N/A\t2\tdog\n3\t4\tdog\n", "t.txt:1: '#N/A' to '2'"),
        ("t_tsv", "path\tlabels\n", "no clips"),
    ],
)
def test_mistakes_name_their_cause(tmp_path, name, text, message):
    (made,) = make(tmp_path, **{name: text}).iterdir()
    with pytest.raises(ConfigError, match=message):
        resolved(made if made.is_file() else tmp_path)


def test_utf16_is_named(shared, tmp_path):
    (tmp_path / "weak.txt").write_text((shared / PUBLISHED[0]).read_text(), "utf-16")
    with pytest.raises(ConfigError, match="save it as TSV or CSV in UTF-8"):
        read_data(tmp_path / "weak.txt")


def test_a_written_manifest_reads_back(tmp_path):
    plain = Clip(tmp_path / "=a.wav", "home", "test", ("cat", "dog"), segment=(1.0, 2.5))
    clips = [plain, plain.unlabelled(), plain.timed(()), plain.timed([Annotation(0.25, 1, "dog")])]
    write_manifest(tmp_path / "m.tsv", clips)
    shutil.move(tmp_path / "m.tsv", make(tmp_path, elsewhere__m_tsv="") / "elsewhere/m.tsv")
    assert resolved(tmp_path / "elsewhere/m.tsv") == clips


def test_only_folds_descendants_in_and_without_leaves_clips_out(tmp_path):
    recipe = DataRecipe(only=("dog", "knock"), without=("howl",))
    clips = [Clip(tmp_path, "", labels=x) for x in [("bark", "cat"), ("howl",), ("cat",), ()]]
    assert [clip.labels for clip in filter_clips(clips, TREE, recipe)] == [("dog",), ()]
    tree = filter_tree(TREE, recipe)
    assert tree.paths == {"dog": ("dog",), "knock": ("knock",)}
    assert LabelMap(tree)(Clip(tmp_path, "", labels=("/m/05tny_",))) == ("dog",)


CLIPS = st.lists(
    st.tuples(st.integers(0, 12), st.sampled_from(["dog", "cat", ""])), min_size=1
).map(
    lambda rows: [
        Clip(ROOT / f"{i}.wav", "", labels=(label,) * bool(label), recording=f"video/{recording}")
        for i, (recording, label) in enumerate(rows)
    ]
)


@given(CLIPS, st.floats(0.05, 0.95))
def test_holding_out_never_divides_a_recording(clips, share):
    splits = {(clip.recording, clip.split) for clip in hold_out(clips, share)}
    assert len(splits) == len({clip.recording for clip in clips})
    assert "train" in {split for _, split in splits}


def test_the_shares_held_out_and_hidden():
    clips = [Clip(ROOT / f"{i}.wav", "", labels=("dog" if i < 200 else "cat",)) for i in range(210)]
    counts = Counter((clip.labels[0], clip.split) for clip in hold_out(clips, 0.2))
    assert [counts[x, split] for x in ("dog", "cat") for split in ("validation", "test")] == [
        20, 20, 1, 1
    ]  # fmt: skip
    few, more = ({x for x in hide_labels(clips, share, 3) if x.labelled} for share in (0.01, 0.1))
    assert Counter(clip.labels[0] for clip in few) == {"dog": 2, "cat": 1}
    assert few < more
