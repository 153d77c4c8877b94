"""Gathering all that the agent is given for a session."""

import json
import re
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from slack_listener.agent import pending
from slack_listener.agent.checkout.repositories import repositories_of
from slack_listener.agent.events import Usage
from slack_listener.agent.interface import Conversation, Job, Note, ToolSpec, Verdict
from slack_listener.settings import Settings
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.ledger import Ledger
from slack_listener.turn import prompt


class JobBuilder:
    def __init__(
        self,
        leased: LeasedThread,
        ledger: Ledger,
        settings: Settings,
        model_variables: Callable[[], Mapping[str, str]],
    ) -> None:
        self._leased = leased
        self._ledger = ledger
        self._settings = settings
        self._model_variables = model_variables

    def build(self, notes: Sequence[Note], tools: Sequence[ToolSpec], allowance: Usage) -> Job:
        """Call this last, as it uses up the approval if there is one."""
        leased, conversation = self._leased, self._leased.thread.conversation
        assert conversation
        return replace(
            job_for(self._settings, leased.key, conversation, self._model_variables()),
            lead=leased.turn.requests[0],
            notes=tuple(notes),
            tools=tuple(tools),
            allowance=allowance,
            verdict=self._verdict(),
        )

    def _verdict(self) -> Verdict | None:
        verdict = self._leased.thread.verdict
        if verdict is None or verdict.refusal:
            return verdict
        is_unused = self._ledger.use_approval(self._leased.key, verdict.action)
        return verdict if is_unused else Verdict(verdict.action, pending.OUTCOME_UNKNOWN)


def job_for(
    settings: Settings, thread: ThreadKey, conversation: Conversation, llm: Mapping[str, str]
) -> Job:
    """What a channel's settings give every session. It has no request yet."""
    model = {"LLM_MODEL": settings.model} if settings.model else {}
    return Job(
        thread=thread,
        conversation=conversation,
        lead=thread.ts,
        notes=(),
        verdict=None,
        llm={**llm, **model},
        secrets=settings.secrets_for_agent,
        instructions="\n\n".join(filter(None, (prompt.SYSTEM, settings.instructions))),
        repositories=repositories_of(settings),
        setup=settings.setup,
        github_url=settings.github_url,
        skills=tuple(map(str, settings.skills)),
        mcp_servers=_mcp_servers(settings),
        environment=dict(settings.env or {}),
        network=settings.network,
    )


def _mcp_servers(settings: Settings) -> dict[str, object]:
    secrets = settings.secrets_for_agent
    template = json.dumps(settings.mcp_servers or {})
    filled = re.sub(r"\$\{(\w+)\}", lambda name: json.dumps(secrets[name[1]])[1:-1], template)
    return dict(json.loads(filled))
