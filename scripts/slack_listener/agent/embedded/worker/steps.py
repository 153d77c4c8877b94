"""Running a conversation one action at a time.

The SDK is told to confirm every action, so `run()` comes back before each one. That gap is
where approval is judged and new messages go in. Mind that `run()` is itself the approval: it
executes whatever is pending.
"""

from collections.abc import Callable
from typing import Any

from openhands.sdk import ImageContent, Message, TextContent
from openhands.sdk.conversation.response_utils import get_agent_final_response
from openhands.sdk.conversation.state import ConversationExecutionStatus as Status
from openhands.sdk.conversation.state import ConversationState
from openhands.sdk.event import (
    ActionEvent,
    Event,
    LLMConvertibleEvent,
    MessageEvent,
    ObservationBaseEvent,
    ObservationEvent,
)

from slack_listener.agent import events, pending
from slack_listener.agent.embedded.worker import build
from slack_listener.agent.embedded.worker.orders import Orders
from slack_listener.agent.events import Call, Cause, Ending, Usage
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Job


class Steps:
    def __init__(
        self, job: Job, folder: ThreadFolder, orders: Orders, report: Callable[[events.Event], None]
    ) -> None:
        self._job = job
        self._orders = orders
        self._report = report
        # Untyped, as the SDK's tracing decorator hides the signatures of `run` and others.
        self._conversation: Any = build.conversation(job, folder, orders.query, self._on_event)
        self._state: ConversationState = self._conversation.state
        self._heard: set[str | None] = set()
        self._view_is_stale = False
        self._resume()

    def run(self) -> Ending:
        ending = self._settle_inherited_action()
        while ending is None:
            ending = self._step()
        return ending

    def _resume(self) -> None:
        log = self._state.events
        # After a kill, the saved head is behind the last event written.
        if len(log) and self._state.leaf_event_id != log[-1].id:
            self._conversation.navigate_to(log[-1].id)
        self._heard = {each.sender for each in log if isinstance(each, MessageEvent)}
        for note in [each for each in self._orders.notes.copy() if each.request in self._heard]:
            self._orders.notes.remove(note)
            self._report(events.Heard(note.request))
        self._report_spending()

    def _settle_inherited_action(self) -> Ending | None:
        if not (calls := self._pending()):
            return None
        # Loading drops an unanswered call from the model's view, so its result would go alone.
        self._view_is_stale = True
        # An action that needed no approval was let through as soon as it was proposed.
        was_waiting = self._orders.needs_approval(calls) and self._job.lead in self._heard
        is_decided = pending.is_about(self._job.verdict, calls)
        return self._settle(calls, may_have_run=not (was_waiting or is_decided))

    def _step(self) -> Ending | None:
        if calls := self._pending():
            return self._settle(calls, may_have_run=False)
        if (answer := self._answer()) is not None:
            return events.Answered(answer)
        if self._orders.pause:
            return events.Paused()
        self._hear()
        return self._advance(())

    def _settle(self, calls: tuple[Call, ...], *, may_have_run: bool) -> Ending | None:
        fate = pending.settle(
            calls,
            self._job.verdict,
            may_have_run=may_have_run,
            has_new_message=bool(self._orders.notes),
            needs_approval=self._orders.needs_approval(calls),
        )
        if not isinstance(fate, pending.Decline):
            return self._advance(calls) if fate is pending.Proceed.RUN else events.Waiting(calls)
        if fate.reason == pending.OUTCOME_UNKNOWN:
            self._report(events.Interrupted())
        self._conversation.reject_pending_actions(fate.reason)
        return None

    def _advance(self, calls: tuple[Call, ...]) -> Ending | None:
        """Execute the pending calls, if any, and ask the model what is next."""
        for call in calls:
            self._report(events.Started(call))
        self._state.execution_status = Status.IDLE
        try:
            self._conversation.run()
        finally:
            self._report_spending()
        status: Status = self._state.execution_status
        if status in (Status.STUCK, Status.ERROR):
            return events.Failed(Cause.STUCK, status.value)
        return events.Answered(self._answer() or "") if status is Status.FINISHED else None

    def _hear(self) -> None:
        while self._orders.notes:
            note = self._orders.notes.popleft()
            content: list[TextContent | ImageContent] = [TextContent(text=note.text)]
            if note.images and self._conversation.agent.llm.vision_is_active():
                content.append(ImageContent(image_urls=list(note.images)))
            self._conversation.send_message(Message(role="user", content=content), note.request)
            self._heard.add(note.request)
            self._report(events.Heard(note.request))

    def _answer(self) -> str | None:
        """Read from the events, as the saved status may be older than they are."""
        if self._job.lead not in self._heard:
            return None
        recent = [
            each for each in self._state.active_branch(50) if isinstance(each, LLMConvertibleEvent)
        ]
        last = recent[-1]
        if isinstance(last, MessageEvent) and last.source == "agent":
            return get_agent_final_response([last]) or None
        if isinstance(last, ObservationEvent) and last.tool_name == "finish":
            return get_agent_final_response(recent)
        return None

    def _pending(self) -> tuple[Call, ...]:
        return tuple(map(_call, self._unmatched()))

    def _unmatched(self) -> list[ActionEvent]:
        return self._state.get_unmatched_actions(self._state.active_branch())

    def _on_event(self, event: Event) -> None:
        if not isinstance(event, ObservationBaseEvent):
            return
        if action_id := getattr(event, "action_id", None):
            self._report(events.Completed(action_id, failed=_failed(event)))
        wants_gap = self._orders.notes or self._orders.pause
        if (self._view_is_stale or wants_gap) and not self._unmatched():
            if self._view_is_stale:
                self._view_is_stale = False
                self._state.rebuild_view()
            if wants_gap:
                self._conversation.pause()

    def _report_spending(self) -> None:
        metrics = self._conversation.conversation_stats.get_combined_metrics()
        used = metrics.accumulated_token_usage
        tokens = used.prompt_tokens + used.completion_tokens if used else 0
        self._report(events.Spent(Usage(metrics.accumulated_cost, tokens)))


def _call(event: ActionEvent) -> Call:
    # From the parsed action, which is what runs, and not from the model's raw words.
    assert event.action is not None
    arguments = event.action.model_dump(mode="json", exclude_defaults=True, exclude={"kind"})
    return Call(event.id, event.tool_name, arguments, build.RISK.security_risk(event).value)


def _failed(event: ObservationBaseEvent) -> bool:
    if not isinstance(event, ObservationEvent):
        return True
    # The terminal reports -1 for a command that is still going.
    return event.observation.is_error or (getattr(event.observation, "exit_code", 0) or 0) > 0
