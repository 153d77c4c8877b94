"""Asking the person at the terminal. With nobody there, every question takes its default."""

from collections.abc import Callable
from getpass import getpass

from slack_listener.cli.terminal import complain
from slack_listener.errors import SetupError


class Questions:
    def __init__(self, *, interactive: bool) -> None:
        self.interactive = interactive

    def confirm(self, question: str, *, default: bool = False) -> bool:
        answer = self.ask(f"{question} [{'Y/n' if default else 'y/N'}]", _yes_or_no)
        return answer.lower().startswith("y") if answer else default

    def ask(self, question: str, check: Callable[[str], object], *, secret: bool = False) -> str:
        """Ask until `check` accepts the answer, or the answer is empty."""
        while self.interactive:
            try:
                answer = (getpass if secret else input)(f"{question} ").strip()
                if answer:
                    check(answer)
            except EOFError:
                self.interactive = False
            except (ValueError, SetupError) as error:
                complain(f"  {error}")
            else:
                return answer
        return ""


def _yes_or_no(answer: str) -> None:
    if answer.lower() not in ("y", "yes", "n", "no"):
        raise ValueError("expected y or n")
