"""A session's loop. Between steps, approval is judged, messages go in and a pause is obeyed."""

from collections.abc import Mapping
from typing import Any

from openhands.sdk import ImageContent, Message, TextContent
from openhands.sdk.context.condenser import NoCondensationAvailableException
from openhands.sdk.conversation.response_utils import get_agent_final_response
from openhands.sdk.event import (
    ActionEvent,
    AgentErrorEvent,
    Condensation,
    CondensationRequest,
    Event,
    LLMConvertibleEvent,
    MessageEvent,
    ObservationEvent,
    SecurityAnalysisEvent,
    UserRejectObservation,
)

from slack_listener.agent import answers, events, pending
from slack_listener.agent.calls import described
from slack_listener.agent.embedded.process import actions
from slack_listener.agent.embedded.process.conversation import Conversation
from slack_listener.agent.embedded.process.link import Link
from slack_listener.agent.embedded.process.model_calls import TooLong
from slack_listener.agent.embedded.process.skills import Skills
from slack_listener.agent.events import Call, Cause, Ending
from slack_listener.agent.interface import Job

SUMMARIES_IN_A_ROW = 3
REPLIES_WITHOUT_PROGRESS = 5  # These are replies that are empty, cut or unreadable.
_RELEASED = "released_action"  # This key of the agent's state names the last action let through.


class Steps:
    def __init__(
        self,
        job: Job,
        conversation: Conversation,
        link: Link,
        skills: Skills,
        hints: Mapping[str, Mapping[str, Any]],
    ) -> None:
        """`hints` are the MCP tools' annotations, by name."""
        self._hints = hints
        self._job = job
        self._conversation = conversation
        self._link = link
        self._skills = skills
        log = conversation.events()
        self._heard = {each.sender for each in log if isinstance(each, MessageEvent)}
        self._idle_replies = 0
        self._summaries = 0  # It counts those made since the model last replied.
        self._head_before_summaries: str | None = None
        self._overflows = 0
        self._last_overflow: TooLong | None = None

    def run(self) -> Ending:
        self._skip_heard_notes()
        self._link.report(events.Spent(self._conversation.spent()))
        ending = self._settle_inherited_action() or self._answer()
        while ending is None:
            self._link.check()
            calls = self._pending()
            ending = self._settle(calls, is_inherited=False) if calls else self._consult()
        return ending

    def _skip_heard_notes(self) -> None:
        for note in self._link.notes.copy():
            if note.request in self._heard:
                self._link.notes.remove(note)
                self._link.report(events.Heard(note.request))

    def _pending(self) -> tuple[Call, ...]:
        return tuple(map(self._call, self._conversation.unanswered()))

    def _call(self, event: ActionEvent) -> Call:
        assert event.action is not None
        arguments = actions.arguments_of(event.action)
        call = Call(event.id, event.tool_name, arguments, event.security_risk.value)
        remark = "".join(each.text for each in event.thought)
        return described(call, event.summary or "", remark, self._hints.get(call.tool, {}))

    def _settle_inherited_action(self) -> Ending | None:
        calls = self._pending()
        if not calls:
            return None
        ending = self._settle(calls, is_inherited=True)
        # Loading drops an unanswered call from the model's view, so its result would go alone.
        self._conversation.state.rebuild_view()
        return ending

    def _settle(self, calls: tuple[Call, ...], *, is_inherited: bool) -> Ending | None:
        verdict, needs_approval = self._job.verdict, self._link.needs_approval(calls)
        # An action that needed no approval was let through as soon as it was proposed.
        was_waiting = needs_approval and self._job.lead in self._heard
        state, action = self._conversation.state, pending.action_id(calls)
        # So was one that needed none at the time, as the rest of its turn had been approved.
        was_waiting &= state.agent_state.get(_RELEASED) != action
        fate = pending.settle(
            calls,
            verdict,
            may_have_run=is_inherited and not (was_waiting or pending.is_about(verdict, calls)),
            has_new_message=bool(self._link.notes),
            needs_approval=needs_approval,
        )
        if isinstance(fate, pending.Decline):
            self._decline(fate.reason)
            return None
        if fate is pending.Proceed.ASK:
            return events.Waiting(calls)
        state.agent_state = {**state.agent_state, _RELEASED: action}
        for call in calls:
            self._link.announce(call, is_held=self._job.holds_actions)
        return self._answer() if self._conversation.step(self._record) else None

    def _decline(self, reason: str) -> None:
        if reason == pending.OUTCOME_UNKNOWN:
            self._link.report(events.Interrupted())
        for each in self._conversation.unanswered():
            self._record(
                UserRejectObservation(
                    action_id=each.id,
                    tool_name=each.tool_name,
                    tool_call_id=each.tool_call_id,
                    rejection_reason=reason,
                )
            )

    def _consult(self) -> Ending | None:
        """Pass on any new messages, and ask the model what is next."""
        if self._link.wants_pause:
            return events.Paused()
        self._hear()
        if self._idle_replies >= REPLIES_WITHOUT_PROGRESS or self._conversation.is_stuck():
            return events.Failed(Cause.STUCK, "the model made no progress")
        if self._summaries > SUMMARIES_IN_A_ROW:
            return self._give_up_summarising("summaries do not bring it under LLM_MAX_INPUT_TOKENS")
        if not (self._summaries or self._overflows):
            self._head_before_summaries = self._conversation.state.leaf_event_id
        try:
            return self._answer() if self._conversation.step(self._record) else None
        except TooLong as error:
            self._last_overflow = error
            return self._make_room(error.detail)
        except NoCondensationAvailableException as error:
            return self._give_up_summarising(str(error))

    def _make_room(self, detail: str) -> Ending | None:
        """Summarise the older half, and if that is not enough, everything."""
        self._overflows += 1
        if self._overflows == 1:
            self._record(CondensationRequest())
            return None
        summary = self._conversation.summary_of_everything() if self._overflows == 2 else None
        if summary is None:
            return self._give_up_summarising(detail)
        self._record(summary)
        return None

    def _give_up_summarising(self, detail: str) -> Ending:
        """The summaries are undone, so that a model with a larger window gets the whole history."""
        self._conversation.return_to(self._head_before_summaries, detail)
        if self._overflows and self._last_overflow:
            return events.Failed(self._last_overflow.cause, self._last_overflow.detail)
        return events.Failed(Cause.MODEL_WINDOW, detail)

    def _hear(self) -> None:
        state = self._conversation.state
        while self._link.notes:
            note = self._link.notes.popleft()
            if note.request not in self._heard:
                content: list[TextContent | ImageContent] = [TextContent(text=note.text)]
                if note.images and state.agent.llm.vision_is_active():
                    content.append(ImageContent(image_urls=list(note.images)))
                message = Message(role="user", content=content)
                texts, names = self._skills.triggered_by(message, state.activated_knowledge_skills)
                state.activated_knowledge_skills.extend(names)
                self._conversation.append(
                    MessageEvent(
                        source="user",
                        llm_message=message,
                        extended_content=texts,
                        sender=note.request,
                    )
                )
                self._heard.add(note.request)
                # Undoing summaries must never undo a message.
                self._summaries = self._overflows = self._idle_replies = 0
            self._link.report(events.Heard(note.request))

    def _answer(self) -> events.Answered | None:
        """Read from the events, as the saved status may be older than they are."""
        if self._job.lead not in self._heard:
            return None
        recent = [x for x in self._conversation.events(50) if isinstance(x, LLMConvertibleEvent)]
        last = recent[-1]
        if isinstance(last, MessageEvent) and last.source == "agent":
            text = get_agent_final_response([last])
            return events.Answered(text) if text.strip() else None
        if isinstance(last, ObservationEvent) and last.tool_name == "finish":
            return events.Answered(answers.without_reasoning(get_agent_final_response(recent)))
        return None

    def _record(self, event: Event) -> None:
        if isinstance(event, SecurityAnalysisEvent):
            return  # The verdict that counts is made afresh whenever an action is judged.
        self._conversation.append(event)
        if isinstance(event, Condensation):
            self._summaries += 1
        elif isinstance(event, LLMConvertibleEvent):
            self._summaries = self._overflows = 0
        if isinstance(event, ObservationEvent):
            self._idle_replies = 0
        elif isinstance(event, MessageEvent) and event.source != "agent":
            self._idle_replies += 1  # The SDK is telling the model what it got wrong.
        if isinstance(event, ObservationEvent | UserRejectObservation | AgentErrorEvent):
            self._link.report(_completed(event))


def _completed(
    event: ObservationEvent | UserRejectObservation | AgentErrorEvent,
) -> events.Completed:
    if not isinstance(event, ObservationEvent):
        return events.Completed(event.action_id or "", failed=True)
    exit_code = getattr(event.observation, "exit_code", None)
    failed = event.observation.is_error or bool(exit_code)
    return events.Completed(event.action_id, failed, exit_code)
