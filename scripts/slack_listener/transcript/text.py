"""A transcript as plain text.

Only our own words start at the margin. Everything else is masked, has its control characters
spelled out and is indented, so that it can neither pass for a heading nor drive a terminal.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from slack_listener.audit.wording import shortened
from slack_listener.slack import markup
from slack_listener.threads import approvals, wording
from slack_listener.threads.request import request_time
from slack_listener.transcript.items import Aside, Asked, Ended, Item, OnTheWeb, Replied, Step

MOST_BYTES = 2_000_000
OUTPUT_CHARACTERS = 4_000
TEXT_CHARACTERS = 30_000
_LINE_CHARACTERS = 300
_NOTICE_BYTES = 100

# These only colour a terminal's text, or clear the rest of a line or switch a mode.
_DECORATION = re.compile(r"\x1b\[[0-9;?]*[mKhl]")
_EDITS = {"old_str": "- ", "new_str": "+ ", "file_text": "+ "}


@dataclass(frozen=True)
class Writer:
    mask: Callable[[str], str]
    name_of: Callable[[str], str] = str
    most_bytes: int | None = MOST_BYTES  # With None, nothing is cut or left out.

    def write(self, items: Sequence[Item]) -> str:
        """If they do not all fit, the earliest are left out."""
        blocks: list[str] = []
        size = _NOTICE_BYTES
        for item in reversed(items):
            block = "\n".join(self._lines(item)) + "\n\n"
            size += len(block.encode())
            if self.most_bytes is not None and size > self.most_bytes:
                left_out = wording.count(len(items) - len(blocks), "earlier item")
                blocks.append(f"[This is too long to show whole: {left_out} left out.]\n\n")
                break
            blocks.append(block)
        return "".join(reversed(blocks)).removesuffix("\n")

    def _lines(self, item: Item) -> Iterator[str]:
        match item:
            case Asked(request, text, user):
                at = datetime.fromtimestamp(request_time(request), UTC)
                who = f" from {self._line(self.name_of(user))}" if user else ""
                yield f"=== Request{who}, {at:%Y-%m-%d %H:%M:%S} UTC"
                yield from self._quoted(text)
            case Step():
                yield from self._step(item)
            case Replied(text):
                yield "The agent replied"
                yield from self._quoted(text)
            case Aside(title, text):
                yield title
                yield from self._quoted(text, OUTPUT_CHARACTERS)
            case Ended():
                yield from self._ending(item)
            case OnTheWeb(inner):
                yield "In the web interface:"
                yield from self._lines(inner)

    def _step(self, step: Step) -> Iterator[str]:
        arguments = dict(step.arguments)
        title, command = f"Call {step.tool}", ""
        if step.tool == "terminal" and "command" in arguments:
            title = "Type" if arguments.pop("is_input", False) else "Run"
            command = str(arguments.pop("command"))
        elif step.tool == "file_editor" and "path" in arguments:
            verb = {"view": "Read", "create": "Write", "undo_edit": "Undo the last edit of"}
            title = f"{verb.get(arguments.pop('command', ''), 'Edit')} {arguments.pop('path')}"
        after = "" if step.seconds is None else f"[+{_clock(step.seconds)}] "
        yield f"{after}{self._line(title)} ({step.status})"
        yield from self._quoted(step.remark, bar="# ")
        yield from self._quoted(command, bar="$ ")
        for name, value in sorted(arguments.items(), key=lambda each: each[0] != "old_str"):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            if step.tool == "file_editor" and name in _EDITS:
                yield from self._quoted(text, bar=_EDITS[name])
            else:
                yield from self._quoted(f"{name}: {text}", bar="> ")
        result = re.sub(r"\r\n?", "\n", _DECORATION.sub("", step.result))
        yield from self._quoted(result, OUTPUT_CHARACTERS)

    def _ending(self, ended: Ended) -> Iterator[str]:
        turn, outcome = ended.turn, ended.outcome
        if outcome:
            cause = f" ({outcome.cause})" if outcome.cause else ""
            state = f"The turn ended: {outcome.result}{cause}".replace("_", " ")
        else:
            state = "The turn waits for approval" if turn.approval else "The turn is under way"
        yield f"--- {state} · {wording.effort(turn.steps, turn.worked_seconds, turn.usage)}"
        for number, (action, decision) in enumerate(approvals.decided(turn), 1):
            yield f"Approval {number}: {self._line(markup.readable(decision, self.name_of))}"
            yield from self._quoted(action, OUTPUT_CHARACTERS)

    def _quoted(self, text: str, most: int = TEXT_CHARACTERS, bar: str = "| ") -> Iterator[str]:
        shown = self._cut(text, most).replace("\r\n", "\n").strip("\n")
        for line in shown.split("\n") if shown else ():
            yield f"    {bar}{line if line.isprintable() else markup.spelled_out(line)}".rstrip()

    def _line(self, text: str) -> str:
        return markup.spelled_out(self._cut(text, _LINE_CHARACTERS), but="")

    def _cut(self, text: str, most: int) -> str:
        """It is masked before it is cut, or half a secret would show."""
        masked = self.mask(text)
        return masked if self.most_bytes is None else shortened(masked, most)


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}"
