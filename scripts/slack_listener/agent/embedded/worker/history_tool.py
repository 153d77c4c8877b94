"""The `slack` tool as the model sees it. The tick does the reading, and holds the token."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

from openhands.sdk import Action, LocalConversation, Observation, TextContent
from openhands.sdk.tool import ToolAnnotations, ToolDefinition, ToolExecutor
from pydantic import Field


class SlackAction(Action):
    action: Literal["list_channels", "fetch_history", "fetch_thread", "find_messages"]
    channel: str | None = Field(None, description="A channel id. Default: this conversation.")
    thread_ts: str | None = Field(None, description="For fetch_thread. Default: this thread.")
    permalink: str | None = Field(None, description="For fetch_thread: a link to a message.")
    oldest: str | None = Field(None, description="Only after this Slack ts or ISO time (UTC).")
    latest: str | None = Field(None, description="Only before this Slack ts or ISO time (UTC).")
    text: str | None = Field(None, description="For find_messages: words that it must contain.")
    domain: str | None = Field(None, description="For find_messages: a link's domain.")
    limit: int | None = Field(None, description="The most messages to return.")
    after: str | None = Field(None, description="For list_channels: from `continue_with`.")


class SlackObservation(Observation):
    # Excluded from the event's file, so it is back to this default after a resume.
    result: str = Field("This result was not kept. Call the tool again.", exclude=True, repr=False)

    @property
    def to_llm_content(self) -> Sequence[TextContent]:
        return [TextContent(text=self.result)]


class _AskTheTick(ToolExecutor[SlackAction, SlackObservation]):
    def __init__(self, query: Callable[[dict[str, Any]], str]) -> None:
        self._query = query

    def __call__(
        self, action: SlackAction, conversation: LocalConversation | None = None
    ) -> SlackObservation:
        arguments = action.model_dump(exclude_none=True, exclude={"kind"})
        return SlackObservation(result=self._query(arguments))


class SlackTool(ToolDefinition[SlackAction, SlackObservation]):
    @classmethod
    def create(cls, description: str, query: Callable[[dict[str, Any]], str]) -> Sequence[Self]:
        return [
            cls(
                description=description,
                action_type=SlackAction,
                observation_type=SlackObservation,
                annotations=ToolAnnotations(readOnlyHint=True, destructiveHint=False),
                executor=_AskTheTick(query),
            )
        ]
