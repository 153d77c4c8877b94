"""What a card says of one call."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from slack_listener import shell_syntax
from slack_listener.agent.events import Call
from slack_listener.slack import markup

TITLE_CHARACTERS = 70
DETAIL_CHARACTERS = 150
SEARCH_CHARACTERS = 5000  # A longer command is not read to see whether it is a search.

_EDITOR_VERBS = {"view": "Read", "create": "Create", "undo_edit": "Undo an edit of"}
_SEARCHES = frozenset({"grep", "egrep", "fgrep", "zgrep", "pgrep", "rg", "ag"})


class Title(NamedTuple):
    text: str
    detail: str = ""


def title_of(
    call: Call, work_folder: str, mask: Callable[[str], str], own_title: str = ""
) -> Title:
    """`own_title` is what a tool that the tick serves says of the call."""

    def line(text: str, limit: int) -> str:
        # It is masked before it is cut, or half a secret would show.
        text = mask(text).replace(f"{work_folder}/", "").replace(work_folder, ".")
        text = " ".join(text.strip().partition("\n")[0].split())
        return markup.inert(text if len(text) <= limit else text[: limit - 1] + "…")

    command, path = (str(call.arguments.get(name, "")) for name in ("command", "path"))
    command = command.removeprefix(f"cd {work_folder} && ")
    if call.tool == "terminal" and (call.arguments.get("is_input") or not command.strip()):
        return Title("Continue the command")  # Input may be a password, and a summary may quote it.
    if call.tool == "terminal":
        plain, detail = f"Run {command}", command
    elif call.tool == "file_editor":
        plain = detail = f"{_EDITOR_VERBS.get(command, 'Edit')} {PurePosixPath(path)}"
    else:
        plain = detail = own_title or f"Use {call.tool}"
    summary = line(call.summary, TITLE_CHARACTERS)
    if summary:
        return Title(summary, line(detail, DETAIL_CHARACTERS))
    return Title(line(plain, TITLE_CHARACTERS))


def is_search(call: Call) -> bool:
    """Whether its exit code can only be that of a search."""
    text = str(call.arguments.get("command", ""))
    if call.tool != "terminal" or len(text) > SEARCH_CHARACTERS:
        return False
    try:
        found = shell_syntax.commands_in(text)
    except shell_syntax.Unreadable:
        return False
    commands = [each for each in found if each.words and not each.is_nested]
    # A pipeline's exit code is that of its last command.
    ends = [each for each, after in pairwise(commands) if not after.is_piped] + commands[-1:]
    deciding = [each.words for each in ends if each.words[0] not in ("cd", "echo")]
    return bool(deciding) and all(map(_searches, deciding))


def _searches(words: list[str]) -> bool:
    """Git's own options, such as `-C folder`, may come before its `grep`."""
    program = words[0].rpartition("/")[2]
    if program != "git":
        return program in _SEARCHES
    verbs = (word for before, word in pairwise(words) if word[:1] != "-" and before != "-C")
    return next(verbs, "") == "grep"
