"""The channel's skills. The SDK's own tool would run a skill's commands outside the sandbox."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from openhands.sdk import AgentContext, Message, TextContent
from openhands.sdk.skills import Skill
from openhands.sdk.tool import ToolDefinition
from openhands.sdk.tool.builtins.invoke_skill import (
    InvokeSkillAction,
    InvokeSkillObservation,
    InvokeSkillTool,
)

from slack_listener.agent.embedded.process.tools import Executor


class Skills:
    def __init__(self, folders: Iterable[str]) -> None:
        loaded = {each: Skill.load(Path(each, "SKILL.md"), strict=False) for each in folders}
        self._context = AgentContext(skills=list(loaded.values()))
        self._invocable = {
            skill.name: (skill, folder)
            for folder, skill in loaded.items()
            if not skill.disable_model_invocation
        }

    def listing(self) -> str:
        lines = [f"- {name}: {each.description}" for name, (each, _) in self._invocable.items()]
        heading = "Skills. When one fits the request, first read it with `invoke_skill`."
        return "\n".join([heading, *lines]) if lines else ""

    def tools(self) -> list[ToolDefinition[Any, Any]]:
        if not self._invocable:
            return []
        plain = {"description": "Read a skill's instructions.", "executor": Executor(self._invoke)}
        return [each.model_copy(update=plain) for each in InvokeSkillTool.create()]

    def triggered_by(
        self, message: Message, used: list[str]
    ) -> tuple[list[TextContent], list[str]]:
        """The text and names of skills, not yet used, whose keywords are in this message."""
        found = self._context.get_user_message_suffix(message, used)
        return ([found[0]], found[1]) if found else ([], [])

    def _invoke(self, action: InvokeSkillAction) -> InvokeSkillObservation:
        name = action.name.strip()
        if name not in self._invocable:
            text = f"There is no such skill. There are: {', '.join(self._invocable)}."
            return InvokeSkillObservation.from_text(text, is_error=True, skill_name=name)
        skill, folder = self._invocable[name]
        text = f"{skill.content}\n\nThis skill's files are in {folder}."
        if "!`" in skill.content:
            text += " A command written as !`command` has not been run: run it for its output."
        return InvokeSkillObservation.from_text(text, skill_name=name)
