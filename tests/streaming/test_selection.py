import numpy as np
import pytest

from edge_aec.decoding.decoder import Decoder
from edge_aec.streaming.selection import missing_alarms_notice, select
from tests.helpers import started


def thresholds(model, **selection):
    rules = select(model, **selection).by_node
    return {label: rule.threshold for label, rule in zip(model.tree.labels, rules, strict=True)}


def test_a_low_sensitivity_leaves_the_alarms_as_they_are(model):
    low, usual, high = (thresholds(model, sensitivity=x) for x in (0.01, 0.5, 0.9))
    for label, path in model.tree.paths.items():
        assert (low[label] == usual[label]) == ("alarm" in path)
        assert high[label] < usual[label] <= low[label]
    assert thresholds(model, thresholds={"smoke_alarm": 0.9})["smoke_alarm"] == 0.9


def test_default_can_be_named_among_the_labels(model):
    usual = {*select(model).reporting_labels()}
    assert select(model, ["default"]) == select(model)
    assert {*select(model, ["default", "frog"]).reporting_labels()} == usual | {"frog", "animal"}


@pytest.mark.parametrize(
    ("labels", "missing"),
    [
        (None, None),
        (["bark", "default"], None),
        (["bark", "alarm"], None),
        (["all"], None),
        (["bark"], "smoke_alarm and co_alarm"),
        (["fire_alarm"], "co_alarm"),
    ],
)
def test_labels_that_leave_alarms_out_get_a_notice(model, labels, missing):
    notice = missing_alarms_notice(model, labels)
    assert notice is None if missing is None else f"leave out {missing}," in notice


@pytest.mark.parametrize(("bark", "expected"), [(0.95, set()), (0.02, {"animal", "dog"})])
def test_a_muted_sound_does_not_come_back_as_its_parent(model, bark, expected):
    fine = np.zeros((20, model.spec.step_frames, len(model.tree)), np.float32)
    for label, score in {"animal": 0.99, "dog": 0.98, "bark": bark}.items():
        fine[..., model.tree.index(label)] = score
    rules = select(model, ["animal", "dog", "bark"], muted=["bark"])
    assert started(Decoder(rules).push(fine)) == expected
