"""Files as releases wrote them. The history and the checkpoint are tested with their packages."""

import gzip
import json
import shutil
import time
from pathlib import Path

import msgspec

from edge_aec import Model
from edge_aec.config import read_config
from edge_aec.fewshot.format import attach, detach
from edge_aec.service import state_file
from edge_aec.service.microphone_names import MicrophonesFile
from edge_aec.service.open_events import OpenEventStore
from edge_aec.service.outbox import Outbox
from edge_aec.service.overrides import Override, Overrides, OverridesFile, OverrideStore
from edge_aec.service.proofs import ProofStore
from edge_aec.service.sinks.web.notices import NoticesFile
from edge_aec.service.source_settings import SourceSettings
from edge_aec.service.sources import selection_of
from tests.helpers import ROOT

STORED = ROOT / "tests/stored"


def assert_holds(new, old):
    """Every old value is still there. Tables may have gained keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == old


def test_taught_sounds_of_format_1(model):
    """The file is what follows the network in a taught model, with its long arrays cut short."""
    trailer = gzip.decompress((STORED / "taught-1.gz").read_bytes())
    _, classes = detach(trailer)
    written = msgspec.msgpack.decode(trailer[7:-24])  # between the header and the footer
    assert_holds(msgspec.msgpack.decode(msgspec.msgpack.encode(classes)), written)
    (sound,) = classes.sounds
    assert (len(sound.examples), len(sound.counter_examples)) == (3, 1)
    assert sound.negative_prototypes.float16 == written["sounds"][0]["counter_moments"]["float16"]
    taught = Model.from_bytes(attach(model.exported, classes))
    assert taught.tree.describe("front_door") == "Door > Doorbell > Front door"


def test_trained_sounds_of_format_2(model):
    """The file is a run's, with the long arrays of its background cut short."""
    trailer = gzip.decompress((STORED / "trained-2.gz").read_bytes())
    _, classes = detach(trailer)
    written = msgspec.msgpack.decode(trailer[7:-24])
    assert_holds(msgspec.msgpack.decode(msgspec.msgpack.encode(classes)), written)
    trained = Model.from_bytes(attach(model.exported, classes))
    assert trained.spec.rules[trained.tree.index("juicer")].threshold == 0.32


def test_a_configuration_of_format_1(monkeypatch):
    monkeypatch.chdir(STORED)
    config = read_config([Path("config-1.toml")])
    assert_holds(msgspec.to_builtins(config), json.loads(Path("config-1.json").read_text()))


def test_controls_of_format_1(tmp_path):
    store = OverrideStore(Path(shutil.copy(STORED / "controls-1.json", tmp_path)))
    assert store.of("garden") == Overrides(alarms_only=True)
    assert store.of("main") == Overrides(
        sensitivity=Override(0.6, 0.5),
        thresholds={"bark": Override(0.7, None)},
        muted=frozenset({"telephone"}),
    )


def test_a_muted_alarm_of_format_1_becomes_a_snooze(model, tmp_path):
    path = Path(shutil.copy(STORED / "controls-1-muted-alarm.json", tmp_path))
    current = SourceSettings("main", model, selection_of(), OverrideStore(path)).current()
    node = model.tree.index("smoke_alarm")
    assert current.rules.by_node[node].threshold == model.spec.rules[node].threshold
    stored = OverrideStore(path).of("main")
    assert (stored.muted, stored.thresholds) == ({"knock"}, {"smoke_alarm": Override(0.99, None)})
    assert 0 < stored.snoozed["alarm"] - time.time() <= 15 * 60


def test_snoozes_notices_and_microphones_of_format_1():
    for name, schema in {
        "controls-1-snooze": OverridesFile,
        "notices-1": NoticesFile,
        "microphones-1": MicrophonesFile,
    }.items():
        path = STORED / f"{name}.json"
        opened = msgspec.json.encode(state_file.read(path, schema))
        assert_holds(json.loads(opened), json.loads(path.read_text()))


def test_an_outbox_of_format_1(tmp_path):
    outbox = Outbox(Path(shutil.copy(STORED / "outbox-1.json", tmp_path)), ["mqtt"])
    start, end = outbox.owed_to("mqtt")
    (written,) = json.loads((STORED / "outbox-1.json").read_text())["owed"]
    assert_holds(start.to_dict(), written["event"])
    assert (end.kind, end.id) == ("end", start.id)


def test_open_events_of_format_1(tmp_path):
    store = OpenEventStore(Path(shutil.copy(STORED / "open-1.json", tmp_path)))
    assert [(x.kind, x.label) for x in store.orphans] == [("end", "smoke_alarm"), ("end", "alarm")]


def test_proofs_of_format_1(tmp_path):
    store = ProofStore(Path(shutil.copy(STORED / "proofs-1.json", tmp_path)))
    written = json.loads((STORED / "proofs-1.json").read_text())["proofs"]
    assert_holds(msgspec.to_builtins(store.proofs), written)
