"""How the record words what the agent does."""

import json
from collections.abc import Callable, Sequence

from slack_listener.agent.events import Call

FILE_TEXT_CHARACTERS = 1000
SUMMARY_CHARACTERS = 300

_FILE_TEXTS = ("file_text", "old_str", "new_str")
_WITHOUT_EFFECT = ("think", "finish")


def action(call: Call, mask: Callable[[str], str]) -> str:
    """The tool, its command as it was typed, and its other arguments as JSON."""
    if call.tool in _WITHOUT_EFFECT:
        return call.tool
    arguments = dict(call.arguments)
    command = arguments.pop("command") if isinstance(arguments.get("command"), str) else ""
    for name in _FILE_TEXTS if call.tool == "file_editor" else ():
        if isinstance(arguments.get(name), str):
            arguments[name] = shortened(mask(arguments[name]), FILE_TEXT_CHARACTERS)
    rest = json.dumps(arguments, ensure_ascii=False) if arguments else ""
    return mask(" ".join(filter(None, (f"{call.tool}:", command, rest))))


def summary(calls: Sequence[Call], mask: Callable[[str], str]) -> str:
    """Enough of an action to tell it from the others of its turn."""
    return shortened("; ".join(action(each, mask) for each in calls), SUMMARY_CHARACTERS)


def shortened(text: str, characters: int) -> str:
    """A longer text keeps its start and its end, and says how much is missing.

    Mask the text first, or half a secret would show.
    """
    if len(text) <= characters:
        return text
    half = characters // 2
    return f"{text[:half]} [{len(text) - 2 * half:,} characters left out] {text[-half:]}"
