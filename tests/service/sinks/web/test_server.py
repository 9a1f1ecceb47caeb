"""The page's server, against a running daemon."""

import base64
import json
import os
import re
import socket

from prometheus_client.parser import text_string_to_metric_families

from edge_aec.config import WebConfig
from edge_aec.service.sinks.web.access import page_link
from tests.helpers import STDIN, assert_one_line, run, until
from tests.service.daemons import ask, serving

TOKEN = "sixteen characters or more"
JSON = {"Content-Type": "application/json"}


def test_health_and_metrics(alarm, tmp_path):
    (tmp_path / "c.toml").write_text("[sources.'a\"\\b']\ninput = '-'\nrate = 16000")
    with serving("--config", tmp_path / "c.toml") as daemon:
        assert ask(daemon, "/healthz")[0] == 503
        daemon.feed(alarm)
        daemon.wait("start", "smoke_alarm")
        assert ask(daemon, "/healthz")[0] == 200
        until(lambda: b"smoke_alarm" in ask(daemon, "/metrics")[1])
        families = text_string_to_metric_families(ask(daemon, "/metrics")[1].decode())
        samples = [(x.name, x.labels, x.value) for family in families for x in family.samples]
        assert ("edge_aec_events_total", {"source": 'a"\\b', "label": "smoke_alarm"}, 1) in samples
        assert ("edge_aec_source_hearing", {"source": 'a"\\b'}, 1) in samples


def test_what_is_refused(scene):
    with serving(*STDIN) as daemon:
        assert re.search(r"at http://127\.0\.0\.1:", "".join(daemon.log))
        daemon.feed(scene)
        daemon.wait("start", "smoke_alarm")
        event = until(lambda: json.loads(ask(daemon, "/api/live")[1])["events"])[-1]
        assert ask(daemon, "/api/clip?label={label}&onset={onset}".format(**event))[0] == 400
        body = '{"label": "bark", "threshold": 0.3}'
        for headers in (
            {"Host": f"rebound.example:{daemon.port}"},
            {"Origin": "http://other.example"},
            {"Origin": "null"},
            {"Referer": "http://127.0.0.1:1/"},
            {"Sec-Fetch-Site": "same-site"},
        ):
            assert ask(daemon, "/api/threshold", body, **JSON | headers)[0] == 403
            assert ask(daemon, "/api/live", **headers)[0] == 403
        assert ask(daemon, "/api/threshold", body, **{"Content-Type": "text/plain"})[0] == 400
        for bad in ("[", "[]", body.replace("0.3", "1"), body.replace("bark", "x"), " " * 20_000):
            assert ask(daemon, "/api/threshold", bad, **JSON)[0] == 400
        assert ask(daemon, "/../pyproject.toml") == (404, b"There is no such page.\n")
        for minutes in (0, 61, '"nan"'):
            snooze = f'{{"label": "alarm", "muted": true, "minutes": {minutes}}}'
            assert ask(daemon, "/api/mute", snooze, **JSON)[0] == 400
        assert ask(daemon, "/api/threshold", body, **JSON)[0] == 200


def test_a_token_guards_everything():
    for address in ("0.0.0.0:8765", "[::]"):
        assert_one_line(run("listen", "--demo", "--web", address), 2, "token")
    with serving(*STDIN, env=os.environ | {"EDGE_AEC_WEB_TOKEN": TOKEN}) as daemon:
        basic = base64.b64encode(f"me:{TOKEN}".encode()).decode()
        for offered, code in (
            ("", 401),
            (f"Bearer {TOKEN[:-1]}", 401),
            ("Basic é", 401),
            (f"Bearer {TOKEN}", 200),
            (f"Basic {basic}", 200),
        ):
            assert {ask(daemon, x, Authorization=offered)[0] for x in ("/", "/metrics")} == {code}
    assert TOKEN not in "".join(daemon.log)


def test_the_link_for_other_computers():
    name = socket.gethostname().lower()
    links = {
        "": None,
        "0.0.0.0:81": f"http://{name}.local:81",
        "[fd00::1]": "http://[fd00::1]:8765",
    }
    assert {address: page_link(WebConfig(address)) for address in links} == links
