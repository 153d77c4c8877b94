"""Matching commands against a channel's `never_ask` and `always_ask`.

An entry is a command's first words. The two lists err in opposite directions: a command is spared
only if it surely is a listed one, and it asks if it may be.
"""

from collections.abc import Iterable, Sequence

from slack_listener.approvals import wrappers
from slack_listener.approvals.effects import base_name
from slack_listener.approvals.runs import Run
from slack_listener.shell_syntax import COMPUTED


def programs_in(entries: Iterable[str]) -> frozenset[str]:
    return frozenset(base_name(each.split()[0]) for each in entries)


def is_surely_listed(run: Run, entries: Iterable[str]) -> bool:
    """An entry may begin with the command's wrappers, as `uv run pytest` does."""
    command = run.command
    # A variable or a redirection can make a listed command do something else.
    if command.assigns or command.writes or run.is_guess:
        return False
    return any(
        _begins_with(command.words, words)
        or (len(words) > len(run.wrapping) and _begins_with([*run.wrapping, *command.words], words))
        for words in map(str.split, ("cd", *entries))
    )


def may_be_listed(run: Run, entries: Sequence[str]) -> bool:
    """A script counts as run also where it is given to its interpreter, as in `bash ship.sh`."""
    if not (entries and run.command.words):
        return False
    forms = (run.command.words, wrappers.script_of(run.command.words))
    return any(_may_be(entry, words) for words in forms if words for entry in entries)


def _begins_with(words: list[str], first_words: list[str]) -> bool:
    return words[: len(first_words)] == first_words


def _may_be(entry: str, words: Sequence[str]) -> bool:
    """Options may come between the listed words, and a computed word may be any of them."""
    program, *wanted = entry.lower().split()
    if base_name(words[0]).lower() != base_name(program):
        return False
    arguments = map(str.lower, words[1:])
    return all(any(each == word or COMPUTED in each for each in arguments) for word in wanted)
