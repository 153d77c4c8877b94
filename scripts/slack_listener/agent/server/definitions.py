"""A job in the server's terms: its agent, model, policy and analyzer."""

import json
from collections.abc import Mapping
from typing import Any

from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Job
from slack_listener.rules import risk

Json = dict[str, Any]

OWNER_VARIABLE = "SLACK_LISTENER_CONVERSATION"  # Tells a conversation's processes from others.

POLICIES: dict[str, Json] = {
    "always": {"kind": "AlwaysConfirm"},
    "risky": {"kind": "ConfirmRisky", "threshold": "MEDIUM", "confirm_unknown": True},
    "never": {"kind": "NeverConfirm"},
}

# The server matches against arguments that it has cut short, joined and put on one line, with the
# tool's name twice at the end. So it gets our patterns loosened, and one for a missing end.
_LOOSE_PATTERNS = {
    **{
        name: pattern.replace("(^|", r"(^|\s|").replace(r"\s+", r"[\s\\]+")
        for name, pattern in risk.PATTERNS.items()
    },
    "too long to judge": r"^(?!.*(?:^| )(\S+) \1$)",
}

# Ours rate MEDIUM: enough to stop the server, while HIGH and UNKNOWN remain the SDK's own verdict.
# `risk.needs_approval` then judges each stop exactly as it does for an embedded agent.
ANALYZER: Json = {
    "kind": "EnsembleSecurityAnalyzer",
    "propagate_unknown": True,
    "analyzers": [
        {"kind": "LLMSecurityAnalyzer"},
        {"kind": "PatternSecurityAnalyzer"},
        {
            "kind": "PatternSecurityAnalyzer",
            "high_patterns": [],
            "medium_patterns": [(each, name, name) for name, each in _LOOSE_PATTERNS.items()],
        },
    ],
}


def llm(variables: Mapping[str, str]) -> Json:
    """The server converts numbers and flags by itself, but not tables."""
    fields: Json = {"usage_id": "agent"}
    for name, value in variables.items():
        is_table = value.startswith(("{", "[")) and name != "LLM_API_KEY"
        fields[name.removeprefix("LLM_").lower()] = json.loads(value) if is_table else value
    return fields


def conversation(job: Job, paths: ThreadFolder, skills: list[Json]) -> Json:
    model = llm(job.llm)
    terminal = {
        "terminal_type": "subprocess",  # A tmux server would be shared, and outlive a restart.
        "env": {"TMPDIR": str(paths.tmp), OWNER_VARIABLE: job.conversation.id},
    }
    return {
        "conversation_id": job.conversation.id,
        "workspace": {"kind": "LocalWorkspace", "working_dir": str(paths.work)},
        "confirmation_policy": POLICIES["always"],  # The server returns to this when it reloads.
        "autotitle": False,  # It would cost a model call.
        "agent": {
            "kind": "Agent",
            "llm": model,
            "tools": [{"name": "terminal", "params": terminal}, {"name": "file_editor"}],
            "mcp_config": job.mcp_servers,
            "condenser": {
                "kind": "LLMSummarizingCondenser",
                "llm": {**model, "usage_id": "condenser"},
                "max_size": 80,  # These two are those of the SDK's `default_condenser`.
                "keep_first": 4,
            },
            "agent_context": {"skills": skills, "system_message_suffix": job.instructions},
        },
    }
