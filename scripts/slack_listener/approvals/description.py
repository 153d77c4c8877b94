"""An action as a person reads it: the model's reason, and all that will be done."""

import difflib
import json
from collections.abc import Callable, Sequence

from slack_listener.agent.events import Call
from slack_listener.slack import markup

REASON_CHARACTERS = 400
COMPARED_LINES = 500  # Comparing is not linear, so a longer edit shows as one text for another.

# By the editor's command, these arguments hold the text that goes and the text that comes.
_EDITED_TEXTS = {
    "create": ("", "file_text"),
    "insert": ("", "new_str"),
    "str_replace": ("old_str", "new_str"),
}


def describe(calls: Sequence[Call], mask: Callable[[str], str]) -> str:
    """Every argument of every call, none of it able to pass for our own words."""
    lines = ["**May I do this?**\n"]
    remarks = [each.reason for each in calls if each.reason] or [each.summary for each in calls]
    # It is masked before it is cut, or half a secret would show.
    reason = " ".join(mask("; ".join(filter(None, remarks))).split())
    if reason:
        cut = reason[:REASON_CHARACTERS] + ("…" if len(reason) > REASON_CHARACTERS else "")
        lines.append(f"My reason: {markup.code(markup.spelled_out(cut))}\n")
    for call in calls:
        lines += [markup.code(call.tool), *_blocks(call, mask)]
    return "\n".join(lines)


def _blocks(call: Call, mask: Callable[[str], str]) -> list[str]:
    """Texts are masked before they are laid out, which would break up a secret of several lines."""
    arguments = {
        name: mask(value) if isinstance(value, str) else value
        for name, value in call.arguments.items()
    }
    names = _EDITED_TEXTS.get(str(arguments.get("command"))) if call.tool == "file_editor" else None
    diff = _diff(*(str(arguments.pop(name, "") or "") for name in names)) if names else ""
    listed = "\n".join(_argument(*each) for each in arguments.items())
    shown = markup.fenced(listed or "(no arguments)")
    return [shown, markup.fenced(diff, "diff")] if diff else [shown]


def _diff(old: str, new: str) -> str:
    """Both texts are shown whole."""
    before, after = (text.split("\n") if text else [] for text in (old, new))
    if old != new and len(before) + len(after) <= COMPARED_LINES:
        lines = list(difflib.unified_diff(before, after, n=COMPARED_LINES))[3:]
    else:
        lines = [*(f"-{each}" for each in before), *(f"+{each}" for each in after)]
    return "\n".join(lines)


def _argument(name: str, value: object) -> str:
    shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # The indent tells a value's later lines from the next argument.
    return f"{name}: " + shown.replace("\n", "\n  ")
