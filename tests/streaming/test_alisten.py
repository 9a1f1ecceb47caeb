import asyncio
import threading

import pytest

import edge_aec
from edge_aec.streaming import asynchronous


def collect(source, stop_after=None, **options):
    async def main():
        found = []
        async with edge_aec.alisten(source, **options) as events:
            async for event in events:
                found.append(event)
                await asyncio.sleep(0.01)
                if len(found) == stop_after:
                    break
        return found

    return asyncio.run(asyncio.wait_for(main(), 60))


def test_a_slow_consumer_loses_no_event(scene_file, monkeypatch):
    monkeypatch.setattr(asynchronous, "MAX_WAITING", 1)
    assert collect(scene_file) == edge_aec.detect(scene_file) != []


def test_leaving_early_stops_the_thread(scene_file, monkeypatch):
    monkeypatch.setattr(asynchronous, "MAX_WAITING", 1)
    assert len(collect(scene_file, stop_after=1)) == 1
    for thread in threading.enumerate():
        if thread.name == "edge-aec":
            thread.join(10)
            assert not thread.is_alive()


def test_a_failure_reaches_the_consumer(tmp_path, scene_file):
    with pytest.raises(edge_aec.AudioError, match="No such file"):
        collect(tmp_path / "gone.wav")
    with pytest.raises(edge_aec.ConfigError, match="did you mean"):
        collect(scene_file, labels=["brak"])
