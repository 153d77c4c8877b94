"""From a conversation's stored events and the thread's record to the items of a transcript."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from slack_listener.agent import answers
from slack_listener.agent.entries import RESULTS, UNREADABLE, WEB, Entry, text_of
from slack_listener.slack import markup
from slack_listener.threads.thread import Outcome, Thread, Turn

_REQUEST_ID = re.compile(r"\d{1,12}\.\d+(-.*)?")
_UNKEPT = ("UnkeptObservation", "SlackObservation")


@dataclass
class Asked:
    request: str
    text: str = ""  # All that the agent was given with it.
    user: str = ""


@dataclass
class Step:
    tool: str
    arguments: dict[str, Any]
    remark: str  # What the model said as it made the call.
    seconds: float | None  # Since the request before it.
    status: str = "no result yet"
    result: str = ""
    is_kept: bool = True


@dataclass
class Replied:
    text: str


@dataclass
class Aside:
    """Something else that happened. Its title is in our own words."""

    title: str
    text: str = ""


@dataclass
class Ended:
    turn: Turn
    outcome: Outcome | None  # It is None for the turn that is under way.


@dataclass
class OnTheWeb:
    """It was said or done for someone in an agent-server's web interface."""

    item: Item


type Item = Asked | Step | Replied | Aside | Ended | OnTheWeb


def items_of(entries: Iterable[Entry], thread: Thread) -> Iterator[Item]:
    """A step is yielded when it is proposed, and is complete only once the iteration is."""
    reader, record = _Reader(), _Record(thread)
    for entry in entries:
        item = reader.read(entry)
        if isinstance(item, Asked):
            yield from record.up_to(item)
        elif item:
            yield item
    yield from record.rest()


def people_in(items: Iterable[Item]) -> Iterator[str]:
    """The ids of those who asked or decided."""
    for item in items:
        if isinstance(item, Asked):
            yield item.user
        elif isinstance(item, Ended):
            yield from markup.mentions(" ".join(item.turn.decisions))


class _Record:
    """It puts each turn's ending in its place, and adds the requests that no conversation holds."""

    def __init__(self, thread: Thread) -> None:
        self._endings = deque(Ended(each.turn, each) for each in thread.outcomes if each.turn)
        if thread.turn:
            self._endings.append(Ended(thread.turn, None))
        self._users = {each.request: each.user for each in thread.outcomes}
        self._shown: set[str] = set()

    def up_to(self, asked: Asked) -> Iterator[Item]:
        if any(asked.request in each.turn.requests for each in self._endings):
            while asked.request not in self._endings[0].turn.requests:
                yield from self._end_turn()
        self._shown.add(asked.request)
        yield Asked(asked.request, asked.text, self._users.get(asked.request, ""))

    def rest(self) -> Iterator[Item]:
        while self._endings:
            yield from self._end_turn()

    def _end_turn(self) -> Iterator[Item]:
        ended = self._endings.popleft()
        for request in ended.turn.requests:
            if request not in self._shown:
                yield Asked(request, user=self._users.get(request, ""))
        yield ended


@dataclass
class _Reader:
    open_steps: dict[str, Step] = field(default_factory=dict)
    asked_at: str = ""
    web_spoke_last: bool = False
    owes_web_reply: bool = False  # The next reply is for the web, even if Slack has spoken since.

    def read(self, entry: Entry) -> Item | None:
        if entry.sender == WEB:
            self.web_spoke_last = self.owes_web_reply = True
        elif entry.sender is not None:
            self.web_spoke_last = False
        item = self._item(entry)
        if item is None or isinstance(item, Asked):
            return item
        is_for_web = self.web_spoke_last or self.owes_web_reply
        if isinstance(item, Replied):
            self.owes_web_reply = False
        return OnTheWeb(item) if is_for_web else item

    def _item(self, entry: Entry) -> Item | None:
        if entry.kind in RESULTS:
            self._complete(entry)
        elif entry.kind == "ActionEvent":
            return self._action(entry)
        elif entry.llm_message:
            return self._message(entry, text_of(entry.llm_message.content))
        elif entry.kind == "Condensation":
            return Aside("The agent's earlier history was summarised", entry.summary or "")
        elif entry.kind == "ConversationErrorEvent":
            return Aside("An error", f"{entry.code}: {entry.detail}")
        elif entry.kind == UNREADABLE:
            return Aside("An event that cannot be read", entry.id)
        return None

    def _message(self, entry: Entry, text: str) -> Item | None:
        if entry.source == "agent":
            return Replied(answers.without_reasoning(text)) if text.strip() else None
        if entry.sender == WEB:
            return Aside("A message", text)
        if _REQUEST_ID.fullmatch(entry.sender or ""):
            self.asked_at = entry.timestamp
            return Asked(entry.sender or "", text)
        return Aside("A note to the agent", text)

    def _action(self, entry: Entry) -> Item:
        arguments = {name: each for name, each in entry.arguments.items() if each is not None}
        if entry.tool == "finish" and arguments:
            return Replied(answers.without_reasoning(str(arguments.get("message", ""))))
        if entry.tool == "think":
            return Aside("The agent thought", str(arguments.get("thought", "")))
        if (entry.action or {}).get("kind") == "TickAction":
            arguments = arguments.get("arguments", {})
        step = Step(entry.tool, arguments, text_of(entry.thought), self._seconds(entry))
        self.open_steps[entry.tool_call_id] = step
        return step

    def _complete(self, entry: Entry) -> None:
        step, seen = self.open_steps.pop(entry.tool_call_id, None), entry.observation
        if step is None:
            return
        if seen is None:
            step.status = "failed" if entry.error else "not run"
            step.result = entry.error or entry.rejection_reason
        elif seen.kind in _UNKEPT:
            step.status, step.is_kept = "done; its result is never stored", False
        else:
            step.status = "failed" if seen.is_error else "done"
            if seen.exit_code is not None:
                step.status = (
                    f"exit code {seen.exit_code}" if seen.exit_code >= 0 else "still going"
                )
            step.result = text_of(seen.content)

    def _seconds(self, entry: Entry) -> float | None:
        """Events have no time zone, so only the time between two of them is known."""
        try:
            since = datetime.fromisoformat(entry.timestamp) - datetime.fromisoformat(self.asked_at)
        except ValueError, TypeError:
            return None
        return max(0, since.total_seconds())
