"""What a conversation's events say about one turn. Nothing here calls the server.

Anyone with the server's web interface may write in the conversation too, so every action and
reply is credited to whoever spoke last: Slack, or someone else.
"""

import re
from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from slack_listener.agent import events, mcp_failures
from slack_listener.agent.calls import described
from slack_listener.agent.entries import RESULTS, WEB, Entry, text_of
from slack_listener.agent.events import Call, Cause, Failed
from slack_listener.agent.failures import cause_of

_LABEL = re.compile(r'<slack_message id="([^"]*)"/>')
_STATE_UPDATE = "ConversationStateUpdateEvent"
# The SDK tells the model this, in a message that looks like a person's.
_FILTERED = "Your previous response was blocked by the model's content filter"
OVERFLOWS_ALLOWED = 3


def label(request: str) -> str:
    """This ends each of our messages, as the server's API has no field for a sender."""
    return f'<slack_message id="{request}"/>'


def with_sender(entry: Entry) -> Entry:
    """The entry as the embedded back end would store it, with a sender in place of a label."""
    if entry.source != "user" or not entry.llm_message or not entry.llm_message.content:
        return entry
    *content, last = entry.llm_message.content
    found = _LABEL.fullmatch(last.text)
    if not found:
        return entry if last.text.startswith(_FILTERED) else replace(entry, sender=WEB)
    return replace(entry, sender=found[1], llm_message=replace(entry.llm_message, content=content))


class Progress:
    def __init__(self, lead: str) -> None:
        self.mcp_servers: Collection[str] = ()  # These name the conversation's MCP servers.
        self.last_id = ""
        self.head_id = ""  # State updates are not part of the history that the model sees.
        self.status = "idle"
        self.status_id = ""
        self.changes = 0  # It counts new statuses and errors, which show that a run has begun.
        self.heard: set[str] = set()
        self.answer: str | None = None
        self.failure: Failed | None = None
        self.dead_end: Failed | None = None  # The server would go on trying, to no purpose.
        self.is_ours = False  # The last message came from Slack.
        self.is_replied = False  # The agent has replied since the last message.
        self.is_released = False  # The pending action was let through.
        self.is_unproven = False  # The model has not replied since an action was let through.
        self._lead = lead
        self._overflows = 0  # It counts those since the last message or action.
        self._owes_web_reply = False
        self._positions: dict[str, int] = {}
        self._pending: dict[str, Entry] = {}
        self._proposed_in_turn: set[str] = set()
        self._hints: dict[str, dict[str, Any]] = {}

    @property
    def pending(self) -> tuple[Call, ...]:
        return tuple(map(self._call, self._pending.values()))

    @property
    def pending_for_tick(self) -> tuple[Call, ...]:
        return tuple(self._call(each) for each in self._pending.values() if each.is_client_call)

    @property
    def is_in_turn(self) -> bool:
        return self.is_ours and self._lead in self.heard and self.answer is None

    def add(self, entry: Entry) -> list[events.Event]:
        """Returns what the entry has to say to Slack."""
        self.last_id = entry.id
        if entry.kind == _STATE_UPDATE:
            if entry.key == "execution_status":
                self.status_id = entry.id
                self._set_status(entry.value)
            return []
        self._place(entry)
        self._hints |= {each.mcp_tool.name: each.mcp_tool.annotations or {} for each in entry.tools}
        self._count_overflows(entry)
        if entry.kind == "MessageEvent" and entry.llm_message:
            return self._message(entry, [each.text for each in entry.llm_message.content])
        if entry.kind in RESULTS:
            return self._result(entry)
        if entry.kind == "ActionEvent":
            self.is_released = self.is_unproven = False
            if entry.action is not None:
                self._pending[entry.tool_call_id] = entry
            if self.is_in_turn:
                self._proposed_in_turn.add(entry.id)
        elif entry.kind == "ConversationErrorEvent":
            self.changes += 1
            detail = f"{entry.code}: {entry.detail}"
            self.failure = Failed(cause_of(detail), detail)
        return []

    def _place(self, entry: Entry) -> None:
        """After a crash the history may branch from an earlier point, dropping what followed."""
        fork = self._positions.get(entry.parent_id or "")
        if fork is not None:
            kept = (each for each in self._pending.values() if self._positions[each.id] <= fork)
            self._pending = {each.tool_call_id: each for each in kept}
        self._positions[entry.id] = len(self._positions)
        self.head_id = entry.id

    def _count_overflows(self, entry: Entry) -> None:
        if entry.kind in ("MessageEvent", "ActionEvent"):
            self._overflows, self.dead_end = 0, None
        elif entry.kind == "CondensationRequest":
            self._overflows += 1
            if self._overflows > OVERFLOWS_ALLOWED and self.is_in_turn:
                self.dead_end = Failed(Cause.MODEL_WINDOW, "summaries did not make it fit")

    def _set_status(self, status: str) -> None:
        self.status = status
        self.changes += 1
        if status == "running":
            self.failure = None
            self.is_released = self.is_unproven = bool(self._pending)
        elif status == "stuck":
            self.failure = Failed(Cause.STUCK, status)

    def _message(self, entry: Entry, texts: list[str]) -> list[events.Event]:
        text = "".join(texts)
        if entry.source == "agent" and text.strip():
            # Without a response id it is the SDK's refusal to show an image to a blind model.
            self._reply(text if entry.llm_response_id else None)
        if entry.source != "user":
            return []
        if texts and texts[-1].startswith(_FILTERED):
            self.dead_end = Failed(Cause.MODEL_DECLINED, _FILTERED) if self.is_in_turn else None
            return []
        found = _LABEL.fullmatch(texts[-1]) if texts else None
        self.is_ours, self.is_replied, self.failure = bool(found), False, None
        # A reply that is already being written is for an earlier speaker.
        self._owes_web_reply |= not found or self.status == "running"
        if found and found[1]:
            self.heard.add(found[1])
            return [events.Heard(found[1])]
        return []

    def _reply(self, text: str | None) -> None:
        if self.is_in_turn and not self._owes_web_reply:
            self.answer = text
        self.is_replied, self.is_unproven, self._owes_web_reply = True, False, False

    def _result(self, entry: Entry) -> list[events.Event]:
        action = self._pending.pop(entry.tool_call_id, None)
        if action is None:
            return []
        call, seen = self._call(action), entry.observation
        news: list[events.Event] = []
        # A web message runs the action that is waiting, which is still the turn's own.
        is_of_turn = self.is_in_turn or action.id in self._proposed_in_turn
        if is_of_turn and entry.kind != "UserRejectObservation":
            # The terminal reports -1 for a command that is still going.
            exit_code = seen.exit_code if seen else None
            failed = not seen or seen.is_error or (exit_code or 0) > 0
            news = [events.Started(call), events.Completed(call.id, failed, exit_code)]
            if entry.error.startswith("A restart occurred"):
                news.append(events.Interrupted())
            if seen and seen.is_error and mcp_failures.is_outage(text_of(seen.content)):
                news += self._outage(call.tool, text_of(seen.content))
        if seen and call.tool == "finish":
            self._reply(call.arguments.get("message", ""))
        return news

    def _outage(self, tool: str, error: str) -> list[events.Event]:
        """With several MCP servers, a tool's name starts with its server's."""
        if tool not in self._hints:
            return []
        owners = [each for each in self.mcp_servers if tool.startswith(f"{each}_")]
        server = max(owners or self.mcp_servers, key=len, default=tool)
        return [events.McpFailed(server, mcp_failures.reason_from(error), had_started=True)]

    def _call(self, entry: Entry) -> Call:
        arguments = entry.arguments
        if entry.is_client_call:  # The server fills in each argument that the model left out.
            arguments = {name: value for name, value in arguments.items() if value is not None}
        call = Call(entry.id, entry.tool, arguments, entry.security_risk)
        remark = "".join(each.text for each in entry.thought)
        return described(call, entry.summary or "", remark, self._hints.get(call.tool, {}))
