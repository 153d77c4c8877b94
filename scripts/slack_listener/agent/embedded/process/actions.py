"""The calls and results of our tools, as conversations store them.

A stored event names its class, and an approval is for a digest of an action's fields. So the names
of these classes, and the actions' fields and defaults, are part of the stored format.
"""

from collections.abc import Sequence
from typing import Any, Literal

from openhands.sdk import Action, ImageContent, Observation, TextContent
from pydantic import ConfigDict, Field


class TerminalAction(Action):
    command: str = Field(description="The command. Empty, to wait for more of a running one.")
    is_input: bool = Field(False, description="Send `command` to the running command instead.")
    timeout: float | None = Field(None, ge=0, description="Seconds to wait for it.")
    reset: bool = Field(False, description="End the shell first, and start a new one.")


class TerminalObservation(Observation):
    model_config = ConfigDict(extra="ignore")

    exit_code: int | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)

    @property
    def to_llm_content(self) -> Sequence[TextContent | ImageContent]:
        # Format 1 kept the line with the exit code apart from the output.
        return [TextContent(text=self.text + self.metadata.get("suffix", ""))]


class FileEditorAction(Action):
    command: Literal["view", "create", "str_replace", "insert", "undo_edit"]
    path: str = Field(description="The file or folder.")
    file_text: str | None = Field(None, description="For create: the whole text.")
    old_str: str | None = Field(None, description="For str_replace: text that occurs exactly once.")
    new_str: str | None = Field(None, description="For str_replace and insert: the new text.")
    insert_line: int | None = Field(None, ge=0, description="For insert: the line to follow.")
    view_range: list[int] | None = Field(None, description="For view: [first, last or -1] lines.")


class FileEditorObservation(Observation):
    model_config = ConfigDict(extra="ignore")


class TickAction(Action):
    """A call of a tool that the tick serves."""

    arguments: dict[str, Any]


class TickObservation(Observation):
    pass


class UnkeptObservation(Observation):
    # This is left out of the event's file, so it has its default again in a later session.
    result: str = Field("This result was not kept. Call the tool again.", exclude=True, repr=False)

    @property
    def to_llm_content(self) -> Sequence[TextContent]:
        return [TextContent(text=self.result)]


class SlackAction(Action):
    """How format 1 stored a call of the `slack` tool."""

    model_config = ConfigDict(extra="allow")


class SlackObservation(UnkeptObservation):
    """How format 1 stored its result."""


def arguments_of(action: Action) -> dict[str, Any]:
    """From the parsed action, which is what runs, and not from the model's raw words."""
    if isinstance(action, TickAction):
        return action.arguments
    return action.model_dump(mode="json", exclude_defaults=True, exclude={"kind"})
