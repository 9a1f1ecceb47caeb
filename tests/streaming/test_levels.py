import numpy as np
import pytest

from edge_aec import Event
from edge_aec.streaming.levels import LevelMeter
from tests.helpers import detect_samples, hiss


def test_the_level_is_that_of_the_loudest_frame(scene):
    ends = [event for event in detect_samples(scene + np.float32(0.25)) if event.kind == "end"]
    frames = 20 * np.log10(scene.reshape(-1, 1280).std(axis=1))
    assert len({event.level for event in ends}) > 1
    for event in ends:
        within = frames[int(event.onset / 0.08 - 0.5) : round(event.offset / 0.08)]
        assert event.level == pytest.approx(within.max(), abs=0.06)


@pytest.mark.parametrize("steps", [1, 100])
def test_a_long_event_remembers_its_loudest_frame(model, steps):
    meter = LevelMeter(model.spec.geometry)
    tone = np.sin(np.arange(2560, dtype=np.float32))
    meter.record(tone, 2560)  # before the onset
    meter.record(hiss(0.16), 5120)
    meter.record(tone / 100, 7680)
    (start,) = meter.with_levels([Event("start", "a", None, ("a",), 1, 0.32, None, 0.48, "", 1)])
    meter.record(tone / 10, 10_240)
    quiet = hiss(0.16 * steps)
    for end in range(10_240 + len(quiet), 3600 * 16_000, len(quiet)):
        meter.record(quiet, end)
    (last,) = meter.with_levels([Event("end", "a", None, ("a",), 1, 0.32, 3500, 3501, "", 1)])
    assert (start.level, last.level) == (-43.0, -23.0)
    assert len(meter._powers) < 700 / 0.08
