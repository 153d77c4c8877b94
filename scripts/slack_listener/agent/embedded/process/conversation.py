"""A thread's conversation as the SDK stores it, moved on one step at a time.

The SDK's own `run` and `send_message` are not used. They would load plugins and hooks into this
process, and `run` comes back neither between thoughts nor between summaries.
"""

import hashlib
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from openhands.sdk import Agent, LocalConversation, Message, TextContent, Tool
from openhands.sdk.context.condenser import LLMSummarizingCondenser
from openhands.sdk.conversation.state import ConversationExecutionStatus as Status
from openhands.sdk.conversation.state import ConversationState
from openhands.sdk.event import ActionEvent, Event, SystemPromptEvent
from openhands.sdk.event.conversation_error import ConversationErrorEvent
from openhands.sdk.llm.utils.metrics import TokenUsage
from openhands.sdk.security import AlwaysConfirm, LLMSecurityAnalyzer
from openhands.sdk.tool import ToolDefinition, register_tool

from slack_listener.agent.embedded.process.link import SessionEnded
from slack_listener.agent.embedded.process.model import SUMMARISER, Model
from slack_listener.agent.events import Died, Usage
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Job
from slack_listener.redaction import forms_of

SUMMARY_AFTER_EVENTS = 80
EVENTS_NEVER_SUMMARISED = 4
_TOOLS = "slack_listener_tools"
_DROPPED_THINKING = "dropped_thinking"


class _NoTools(ToolDefinition[Any, Any]):
    """The one stored name for all our tools. The SDK will not open a conversation that lost one."""

    @classmethod
    def create(cls, conv_state: ConversationState) -> Sequence[Any]:
        return []


register_tool(_TOOLS, _NoTools)


class Conversation:
    def __init__(self, job: Job, folder: ThreadFolder, model: Model) -> None:
        # These two are untyped, because the SDK's tracing decorator hides their signatures.
        self._condenser: Any = LLMSummarizingCondenser(
            llm=model.model_copy(update={"usage_id": SUMMARISER}),
            max_size=SUMMARY_AFTER_EVENTS,
            keep_first=EVENTS_NEVER_SUMMARISED,
        )
        self._agent: Any = Agent(
            llm=model,
            tools=[Tool(name=_TOOLS)],
            include_default_tools=["FinishTool", "ThinkTool"],
            condenser=self._condenser,
            system_prompt="Each session is given the current prompt in place of this one.",
        )
        self._system: SystemPromptEvent | None = None
        try:
            self._sdk = _open(job, folder, self._agent)
            self.state = self._sdk.state
            self._resume(job)
        except (ValueError, AssertionError) as error:  # These are what json and the SDK raise.
            detail = f"the conversation cannot be read: {type(error).__name__}"
            raise SessionEnded(Died(detail, unreadable=True)) from error

    def equip(self, tools: Sequence[ToolDefinition[Any, Any]], fixed: str, varying: str) -> None:
        """Tools and prompt are this session's, so nothing stored can be out of date."""
        self._agent.add_runtime_tools(tools)
        masked = self.state.secret_registry.mask_secrets_in_output(varying)
        self._system = SystemPromptEvent(
            system_prompt=TextContent(text=fixed),
            dynamic_context=TextContent(text=masked),
            tools=[],
        )

    def events(self, limit: int | None = None) -> list[Event]:
        return self.state.active_branch(limit)

    def unanswered(self) -> list[ActionEvent]:
        return self.state.get_unmatched_actions(self.events())

    def append(self, event: Event) -> None:
        with self.state:
            self.state.append_event(event)

    def step(self, on_event: Callable[[Event], None]) -> bool:
        """Run the pending action, or else call the model. Returns whether the agent finished."""
        assert self._system
        with self.state:
            self.state.execution_status = Status.RUNNING
            shown = self.state.view.events
            shown[:] = [self._system, *(x for x in shown if not isinstance(x, SystemPromptEvent))]
            self._agent.step(self._sdk, on_event)
            return self.state.execution_status is Status.FINISHED

    def is_stuck(self) -> bool:
        return bool(self._sdk.stuck_detector and self._sdk.stuck_detector.is_stuck())

    def summary_of_everything(self) -> Event | None:
        summary: Event | None = self._condenser.hard_context_reset(self.state.view)
        return summary

    def return_to(self, event_id: str | None, why: str) -> None:
        self._sdk.navigate_to(event_id)
        # The next session starts from the last event written, so that must be on this branch.
        self.append(ConversationErrorEvent(source="environment", code="Undone", detail=why))

    def spent(self) -> Usage:
        total = Usage()
        for metrics in self.state.stats.usage_to_metrics.values():
            used = metrics.accumulated_token_usage or TokenUsage()
            tokens = used.prompt_tokens + used.completion_tokens
            total += Usage(
                metrics.accumulated_cost, tokens, used.prompt_tokens, used.cache_read_tokens
            )
        return total

    def drop_thinking(self, messages: Sequence[Message]) -> None:
        """Later thinking is bound to a history without this, so it must stay out for good."""
        dropped = [_thinking_id(each) for each in messages if each.thinking_blocks]
        self.state.agent_state = {**self.state.agent_state, _DROPPED_THINKING: dropped}

    def without_dropped_thinking(self, messages: Sequence[Message]) -> list[Message]:
        dropped = self.state.agent_state.get(_DROPPED_THINKING, ())
        return [
            each.model_copy(update={"thinking_blocks": []})
            if dropped and each.thinking_blocks and _thinking_id(each) in dropped
            else each
            for each in messages
        ]

    def close(self) -> None:
        self._sdk.close()

    def _resume(self, job: Job) -> None:
        state, registry = self.state, self._sdk.llm_registry
        with state:
            # After a kill, the saved head is behind the last event written.
            if len(state.events) and state.leaf_event_id != state.events[-1].id:
                self._sdk.navigate_to(state.events[-1].id)
            # The SDK then stops before each action, which is where approval is judged.
            state.confirmation_policy = AlwaysConfirm()
            state.security_analyzer = LLMSecurityAnalyzer()
            state.secret_registry.secret_sources.clear()
            self._agent.init_state(state, self.append)
            state.secret_registry.update_secrets(_with_their_forms(job.secrets))
            registry.subscribe(state.stats.register_llm)
            for model in (self._agent.llm, self._condenser.llm):
                registry.add(model)


def _open(job: Job, folder: ThreadFolder, agent: Agent) -> LocalConversation:
    # In format 1 the agent's commands could write here, and a link would now lead outside.
    for path in list(folder.conversations.rglob("*")):
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            path.unlink()
    return LocalConversation(
        agent=agent,
        workspace=Path.cwd(),  # This is the process's own folder, which no sandbox can write.
        persistence_dir=folder.conversations,
        conversation_id=uuid.UUID(job.conversation.id),
        # Threads with one prompt then share a cache at the providers that route by this key.
        prompt_cache_key=hashlib.sha256(job.instructions.encode()).hexdigest()[:32],
        visualizer=None,
        delete_on_close=False,
    )


def _with_their_forms(secrets: Mapping[str, str]) -> dict[str, str]:
    """The SDK hides a secret in a tool's result only where it stands whole and unchanged."""
    forms = (form for secret in secrets.values() for form in forms_of(secret))
    return {**secrets, **{f"form {number}": form for number, form in enumerate(forms)}}


def _thinking_id(message: Message) -> str:
    return hashlib.sha256(message.thinking_blocks[0].model_dump_json().encode()).hexdigest()[:16]
