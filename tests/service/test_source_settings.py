import time

import pytest

from edge_aec.service.overrides import OverrideStore
from edge_aec.service.source_settings import SourceSettings
from edge_aec.service.sources import selection_of


@pytest.mark.parametrize(("later", "lasts"), [(890, True), (910, False), (-3 * 86_400, False)])
def test_a_snooze_outlasts_a_restart_but_no_wrong_clock(model, tmp_path, monkeypatch, later, lasts):
    def start():
        return SourceSettings("main", model, selection_of(), OverrideStore(tmp_path / "c.json"))

    (running := start()).mute("smoke_alarm")
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + later)
    for settings in (start(), running):
        settings.store.faults.review()
        assert ("snooze" in settings.store.faults.current()) == lasts
        assert ("smoke_alarm" not in settings.current().audible) == lasts
