"""Putting together the SDK's model, agent and conversation for a job."""

import os
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import litellm
import openai.resources  # noqa: F401  (else each worker imports it at its first model call)
from openhands.sdk import LLM, Agent, AgentContext, LocalConversation, context
from openhands.sdk.agent import base as agent_base
from openhands.sdk.context.condenser import default_condenser
from openhands.sdk.context.prompts import render_template
from openhands.sdk.event import Event
from openhands.sdk.mcp.config import coerce_mcp_config
from openhands.sdk.security import (
    AlwaysConfirm,
    EnsembleSecurityAnalyzer,
    LLMSecurityAnalyzer,
    PatternSecurityAnalyzer,
)
from openhands.sdk.skills import Skill

from slack_listener.agent.embedded.worker import tools
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Job

# Without `propagate_unknown`, an action that the model did not rate would count as low.
RISK = EnsembleSecurityAnalyzer(
    analyzers=[LLMSecurityAnalyzer(), PatternSecurityAnalyzer()], propagate_unknown=True
)


class BadSettings(Exception):
    """The model, a skill or an MCP server is wrongly described."""


def warm_up() -> None:
    """Do once, before forking, what every worker would otherwise do for itself."""
    litellm.token_counter(model="gpt-4o", text="warm")
    # The SDK compiles these through a cache on disk, which a confined worker cannot reach. One
    # that it could reach would let the agent's commands put code into the worker.
    for template in Path(context.__file__).parent.rglob("*.j2"):
        render_template(str(template.parent), template.name)
    # For a model that cannot see, the SDK looks for one that can among the profiles in its home
    # folder. There are none, it has no switch, and in a confined worker the look itself fails.
    vars(agent_base)["has_vision_profile_available"] = lambda: False


def conversation(
    job: Job,
    folder: ThreadFolder,
    query: Callable[[dict[str, Any]], str],
    on_event: Callable[[Event], None],
) -> LocalConversation:
    opened = LocalConversation(
        agent=_agent(job, folder, query),
        workspace=folder.root,
        persistence_dir=folder.conversations,
        conversation_id=uuid.UUID(job.conversation.id),
        callbacks=[on_event],
        secrets=job.secrets,
        profile_store_dir=folder.home / ".profiles",
        visualizer=None,
        delete_on_close=False,
    )
    # The agent can write the saved state, so these are set afresh each time.
    opened.set_confirmation_policy(AlwaysConfirm())
    opened.set_security_analyzer(LLMSecurityAnalyzer())
    return opened


def _agent(job: Job, folder: ThreadFolder, query: Callable[[dict[str, Any]], str]) -> Agent:
    try:
        llm = _llm(job.llm)
        skills = [Skill.load(Path(each, "SKILL.md"), strict=False) for each in job.skills]
        return Agent(
            llm=llm,
            tools=tools.register(folder, job, query),
            mcp_config=coerce_mcp_config(job.mcp_servers),
            condenser=default_condenser(llm.model_copy(update={"usage_id": "condenser"})),
            agent_context=AgentContext(skills=skills, system_message_suffix=job.instructions),
        )
    except Exception as error:
        raise BadSettings(f"{type(error).__name__}: {error}") from error


def _llm(variables: Mapping[str, str]) -> LLM:
    """The SDK reads these only from the environment, which the terminal will inherit."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        return LLM.load_from_env()
    finally:
        os.environ.clear()
        os.environ.update(before)
