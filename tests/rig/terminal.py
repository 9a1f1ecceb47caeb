"""A command on a real pseudo-terminal."""

import signal
import sys
from contextlib import contextmanager

import pexpect

from tests.helpers import COMMAND


class Terminal(pexpect.spawn):
    def answer(self, question, text=""):
        self.expect_exact(question)
        self.sendline(text)

    def exit_code(self):
        self.expect(pexpect.EOF)
        assert "Traceback" not in self.before
        self.close()
        return self.exitstatus


def _take_ctrl_c():
    """A shell's background job ignores it, and so would every process that the tests start."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def terminal(*arguments, command=COMMAND, **options):
    words = [*command[1:], *map(str, arguments)]
    options |= {"encoding": "utf-8", "timeout": 120, "preexec_fn": _take_ctrl_c}
    child = Terminal(command[0], words, **options)
    child.logfile_read = sys.stdout  # pytest shows it if the test fails
    try:
        yield child
    finally:
        child.close(force=True)
