"""A job in the server's terms: its agent, model, policy and analyzer."""

from collections.abc import Mapping
from typing import Any

from slack_listener.agent.entries import SCHEMA_SUFFIX
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Job, Policy
from slack_listener.agent.server import tick_tools
from slack_listener.settings import model as model_settings

Json = dict[str, Any]

OWNER_VARIABLE = "SLACK_LISTENER_CONVERSATION"  # It marks a conversation's processes.

# A server knows only a number of attempts, so with these a hung model is reported in five minutes.
MODEL_DEFAULTS = {"timeout": 150, "num_retries": 2}
SDK_OUTPUT_TOKENS = 16_384  # By default, the SDK asks for no longer reply than this.

POLICIES: dict[str, Json] = {
    "always": {"kind": "AlwaysConfirm"},
    "risky": {"kind": "ConfirmRisky", "threshold": "MEDIUM", "confirm_unknown": True},
    "never": {"kind": "ConfirmRisky", "threshold": "HIGH", "confirm_unknown": False},
}

# The analyzer takes a pattern with a description and a name.
_TICK_TOOL = (SCHEMA_SUFFIX, "tick's tool", "tick's tool")
# The terminal of the runner's SDK overlooks a prompt whose lines end in CR LF. It then types Enter
# for a new one, which it can take for the end of the next command, and that one's output is lost.
_PLAIN_LINE_ENDS = {"PROMPT_COMMAND": "stty -onlcr"}
_NO_MEMORY_FILES = (
    "Files last only as long as this thread. AGENTS.md is not your memory, whatever is said above: "
    "change it only when asked to, and do not look for other conversations on this machine."
)


def analyzer(policy: Policy) -> Json:
    """Have the server stop at the tick's tools, and wherever the policy might ask."""
    by_pattern = {"kind": "PatternSecurityAnalyzer", "high_patterns": [_TICK_TOOL]}
    if policy.name == "never":
        others = ("medium_patterns", "injection_high_patterns", "injection_medium_patterns")
        return by_pattern | {name: [] for name in others}
    # The server matches against arguments that it has cut short, joined and put on one line, with
    # the tool's name twice at the end. Any other end is an MCP tool's, or has been cut off.
    patterns = {**policy.patterns, "unjudged": r"^(?!.*(?:^| )(terminal|file_editor|think) \1$)"}
    medium = [(pattern, name, name) for name, pattern in patterns.items()]
    return {
        "kind": "EnsembleSecurityAnalyzer",
        "propagate_unknown": True,
        "analyzers": [
            {"kind": "LLMSecurityAnalyzer"},
            {**by_pattern, "medium_patterns": medium},
        ],
    }


def llm(variables: Mapping[str, str]) -> Json:
    """The providers' own variables stay here: a server signs in with those that it has."""
    return {**MODEL_DEFAULTS, **model_settings.fields(variables), "usage_id": "agent"}


def output_limit(variables: Mapping[str, str]) -> int:
    return int(llm(variables).get("max_output_tokens", SDK_OUTPUT_TOKENS))


def conversation(job: Job, paths: ThreadFolder, skills: list[Json]) -> Json:
    model = llm(job.llm)
    instructions = f"{_NO_MEMORY_FILES}\n\n{job.instructions}"
    terminal = {
        "terminal_type": "subprocess",  # A tmux server would be shared, and outlive a restart.
        "env": {
            **job.environment,
            **_PLAIN_LINE_ENDS,
            "TMPDIR": str(paths.tmp),
            OWNER_VARIABLE: job.conversation.id,
        },
    }
    return {
        "conversation_id": job.conversation.id,
        "workspace": {"kind": "LocalWorkspace", "working_dir": str(paths.work)},
        "confirmation_policy": POLICIES["always"],  # The server returns to this when it reloads.
        "autotitle": False,  # It would cost a model call.
        "client_tools": tick_tools.definitions(job.tools),
        "agent": {
            "kind": "Agent",
            "llm": model,
            "tools": [{"name": "terminal", "params": terminal}, {"name": "file_editor"}],
            "mcp_config": job.mcp_servers,
            "condenser": {
                "kind": "LLMSummarizingCondenser",
                "llm": {**model, "usage_id": "condenser"},
                "max_size": 80,  # These two are as in the embedded back end.
                "keep_first": 4,
            },
            "agent_context": {"skills": skills, "system_message_suffix": instructions},
        },
    }
