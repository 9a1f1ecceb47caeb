"""A command on a real pseudo-terminal."""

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


@contextmanager
def terminal(*arguments, command=COMMAND, **options):
    words = [*command[1:], *map(str, arguments)]
    child = Terminal(command[0], words, encoding="utf-8", timeout=120, **options)
    child.logfile_read = sys.stdout  # pytest shows it if the test fails
    try:
        yield child
    finally:
        child.close(force=True)
