"""Runs a rule's command, for a lamp or a bed shaker. No shell is involved."""

import hashlib
import json
import os
import signal
import subprocess
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import cast

from edge_aec.errors import printable
from edge_aec.events import Event
from edge_aec.service.outbox import Outbox
from edge_aec.service.sinks.alerts.alert import Alert
from edge_aec.service.sinks.alerts.sink import AlertSink
from edge_aec.service.sinks.delivery import RefusedError

LONGEST_SECONDS = 60
_WAIT_SECONDS = 1  # for its exit code, before the next alert may start another
_MOST_RUNNING = 16
_VARIABLES = "kind", "label", "source", "text"
_PRIVATE = "EDGE_AEC_", "NOTIFY_SOCKET", "WATCHDOG_", "CREDENTIALS_DIRECTORY"


class Command:
    def __init__(self, words: list[str]) -> None:
        digest = hashlib.sha256(json.dumps(words).encode()).hexdigest()  # they may hold a secret
        self.name = f"command {printable(os.path.basename(words[0]))} #{digest[:4]}"
        self.key = f"command:{digest[:8]}"
        self._words = words
        self._room = threading.Semaphore(_MOST_RUNNING)

    def start(self, alert: Alert) -> Future[str | None]:
        """Start it, and return a future that gets its fault, or None, when it has ended."""
        outcome = Future[str | None]()

        def watch() -> None:
            fault = self._run(alert)
            self._room.release()
            outcome.set_result(fault and f"{self.name}: {fault}")

        if self._room.acquire(blocking=False):
            threading.Thread(target=watch, daemon=True).start()
        else:
            outcome.set_result(f"{self.name}: {_MOST_RUNNING} are still running; make it shorter")
        return outcome

    def send(self, alert: Alert, timeout: float) -> None:
        """Run it to its end."""
        if fault := self.start(alert).result():
            raise RefusedError(fault)

    def _run(self, alert: Alert) -> str | None:
        values = alert.to_dict()
        env = {key: x for key, x in os.environ.items() if not key.startswith(_PRIVATE)}
        env |= {f"EDGE_AEC_{key.upper()}": str(values.get(key, "")) for key in _VARIABLES}
        try:
            process = subprocess.Popen(
                self._words,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,  # ours carries the events
                env=env,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", "it holds a null character")
            return f"{cause}; check its path, its #! line, and that it may be run"
        try:
            process.communicate(f"{json.dumps(values)}\n".encode(), LONGEST_SECONDS)
        except subprocess.TimeoutExpired:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return f"it was killed after {LONGEST_SECONDS} s; make it end by itself"
        code = process.returncode
        return f"it ended with code {code}; run `edge-aec test` to try it again" if code else None


class CommandSink(AlertSink):
    """Runs a command once for each alert, and never late: a lamp cannot say when something was.

    An alarm that goes on is repeated, which gives a command that failed its next chance.
    """

    def __init__(self, command: Command) -> None:
        super().__init__(command)
        self._command = command

    def restore(self, outbox: Outbox, orphans: list[Event]) -> None:
        self.outbox = outbox
        self._offer([], outbox.owed_to(self.recipient))

    def send(self, event: Event) -> None:
        outcome = self._command.start(cast(Alert, event))
        outcome.add_done_callback(self._note)
        with suppress(TimeoutError):
            outcome.result(_WAIT_SECONDS)

    def _note(self, outcome: Future[str | None]) -> None:
        if fault := outcome.result():
            self.fault_log.fail(fault)
        else:
            self.fault_log.recover(f"{self.name}: it works again")
