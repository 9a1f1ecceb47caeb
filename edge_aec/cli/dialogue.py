"""Questions and a level meter on a terminal. Without one, every answer is its default."""

import getpass
import sys
from contextlib import suppress

from edge_aec.cli.status import ERASE, level_bar


class Dialogue:
    def __init__(self, may_ask: bool = True) -> None:
        self.is_interactive = may_ask and sys.stdin.isatty()
        if self.is_interactive:
            with suppress(ImportError):
                import readline  # noqa: F401  # it gives `input` the arrow keys

    def say(self, text: str = "") -> None:
        self._draw("")
        print(text)

    def ask(self, question: str, default: str = "") -> str:
        if not self.is_interactive:
            return default
        self._draw("")
        try:
            answer = input(f"{question} [{default}] " if default else f"{question} ")
        except EOFError:
            raise KeyboardInterrupt from None
        return answer.encode(errors="replace").decode().strip() or default

    def ask_secret(self, question: str) -> str:
        try:
            return getpass.getpass(f"{question} ") if self.is_interactive else ""
        except EOFError:
            raise KeyboardInterrupt from None

    def confirm(self, question: str, default: bool = True) -> bool:
        while answer := self.ask(f"{question} [{'Y/n' if default else 'y/N'}]").lower():
            if answer in ("y", "yes", "n", "no"):
                return answer.startswith("y")
        return default

    def meter(self, decibels: float, seconds_left: float) -> None:
        self._draw(f"  {level_bar(decibels)}  {seconds_left:3.0f} s")

    def _draw(self, text: str) -> None:
        if sys.stderr.isatty():
            print(ERASE + text, end="", file=sys.stderr, flush=True)
