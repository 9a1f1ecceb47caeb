import pytest

from edge_aec import ConfigError
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.lab.datasets.manifest import read_manifest
from edge_aec.ontology import Tree

TREE = Tree.load()


def manifest(tmp_path, text):
    (tmp_path / "m.tsv").write_bytes(text.encode())
    return read_manifest(tmp_path / "m.tsv")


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
