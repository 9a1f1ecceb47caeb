"""What the tests of a running daemon share."""

import json
import signal
import sqlite3
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from tests.helpers import hiss, json_lines, listening, run
from tests.rig.servers import Subscriber, free_port


@contextmanager
def serving(*flags, **options):
    port = free_port()
    with listening(*flags, "--web", port, **options) as daemon:
        daemon.logs("the page is at")
        daemon.port = port
        yield daemon
        daemon.stop()


def ask(daemon, path, body=None, **headers):
    client = getattr(daemon, "client", "127.0.0.1"), 0
    connection = HTTPConnection("127.0.0.1", daemon.port, timeout=30, source_address=client)
    connection.request("GET" if body is None else "POST", path, body, headers)
    reply = connection.getresponse()
    return reply.status, reply.read()


def faults(daemon):
    """What /healthz names, as one text."""
    status, body = ask(daemon, "/healthz")
    found = json.loads(body)["faults"]
    assert status == 503 or not found
    return " ".join(found.values())


def doctor(*flags):
    """The faults that `doctor` finds, as one text."""
    result = run("doctor", "--demo", "--format", "jsonl", *flags)
    found = [x["detail"] for x in json_lines(result.stdout) if x["verdict"] == "fault"]
    assert (result.returncode, result.stderr) == (bool(found), "")
    return " ".join(found)


def sound(daemon, alarm):
    """Play an alarm until it has ended."""
    before = daemon.count("end", "alarm")
    daemon.feed(alarm)
    daemon.feed(hiss(12))
    daemon.wait("end", "alarm", times=before + 1)


def start_unseen(broker, daemon):
    """The subscriber is there before the daemon finds the broker."""
    daemon.process.send_signal(signal.SIGSTOP)
    subscriber = Subscriber(broker.start())
    daemon.process.send_signal(signal.SIGCONT)
    return subscriber


def rows(path, query):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchall()


def alarms(path):
    """How many smoke alarms a history holds."""
    query = "SELECT 1 FROM events JOIN sounds ON id = sound WHERE label = 'smoke_alarm'"
    try:
        return len(rows(path, query))
    except sqlite3.OperationalError:  # it is not made yet
        return 0
