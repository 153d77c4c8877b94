"""Turning variables into checked settings."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from slack_listener.errors import SetupError
from slack_listener.settings import limits, model, values
from slack_listener.settings.definitions import DEFINITIONS, Settings
from slack_listener.settings.sources import env_file

NEEDED_TO_ANSWER = ("SLACK_BOT_TOKEN", "LLM_MODEL")

_VARIABLES = {each.variable for each in DEFINITIONS.values()}
_SECRETS = {each.variable for each in DEFINITIONS.values() if each.secret}
_SECRET_NAME = re.compile(
    r"(SLACK|LLM|AGENT|AUTOMATION|SESSION|OPENHANDS)_(\w+_)?((?<!PER_)TOKEN|KEY|KEY_ID|SECRET)"
)


def load(variables: Mapping[str, str], required: Collection[str] = ()) -> Settings:
    """Read every setting, or raise one error that names every bad variable."""
    problems = [f"{name}: not set" for name in required if name not in variables]
    _refuse(list(_unreadable(variables)))
    settings = _complete(Settings(**_read(variables, problems)), variables)
    if settings.config_file:
        # Imported here: most listeners have no such file, and an idle tick counts milliseconds.
        from slack_listener.settings.channel_file import read_overrides

        settings = replace(settings, overrides=read_overrides(settings.config_file, problems))
    problems += islice(model.problems(settings.llm), limits.PROBLEMS_SHOWN + 1)
    settings = _with_secrets(_with_model_credentials(settings, variables), variables)
    named = {problem.partition(":")[0] for problem in problems}
    problems += [each for each in _conflicts(settings) if each.partition(":")[0] not in named]
    if "SLACK_BOT_TOKEN" in required:  # Verbs that only read state can do without secrets.
        missing = [name for name in settings.all_secret_names if name not in variables]
        problems += [f"AGENT_SECRETS: {name} is not set" for name in missing]
    _refuse(problems)
    return settings


def load_without_secrets(variables: Mapping[str, str]) -> Settings:
    """Check the settings on a machine that need not hold the tokens."""
    return load({"SLACK_USER_TOKEN": "xoxp-on-the-platform", **variables})


def is_secret(variable: str) -> bool:
    """Whether a variable of the listener, the model or the runner holds a secret."""
    is_named_so = variable == "LLM_EXTRA_HEADERS" or bool(_SECRET_NAME.fullmatch(variable))
    return variable in _SECRETS or is_named_so or model.is_secret_credential(variable)


def _unreadable(variables: Mapping[str, str]) -> Iterator[str]:
    for name, typed in variables.items():
        if name in _VARIABLES or name.startswith(model.PREFIX):
            if len(typed) > limits.SIZE_BYTES:
                yield f"{name}: it is over the limit of 1 MB"
            elif re.search("[\ud800-\udfff]", typed):  # Python keeps undecodable bytes as these.
                yield f"{name}: it is not UTF-8 text"


def _read(variables: Mapping[str, str], problems: list[str]) -> dict[str, Any]:
    """The values that are set, by field. What is wrong is added to `problems`."""
    found = {}
    for name, definition in DEFINITIONS.items():
        if definition.variable in variables:
            try:
                found[name] = definition.read(variables[definition.variable])
            except ValueError as error:
                problems.append(f"{definition.variable}: {error}")
    return found


def _refuse(problems: list[str]) -> None:
    if problems:
        distinct = list(dict.fromkeys(problems))
        more = ["and more"] if len(distinct) > limits.PROBLEMS_SHOWN else []
        lines = ["These settings need fixing:", *distinct[: limits.PROBLEMS_SHOWN], *more]
        raise SetupError("\n  ".join(lines))


def _complete(settings: Settings, variables: Mapping[str, str]) -> Settings:
    file = env_file(variables)
    state_dir = settings.state_dir.expanduser()
    if "SLACK_STATE_DIR" not in variables and (state_home := variables.get("XDG_STATE_HOME")):
        state_dir = Path(state_home) / "slack-listener"
    # Cron's working directory is an accident, so relative paths start at the .env file.
    return replace(
        settings,
        scope=settings.scope or ("list" if settings.channels else "all-public"),
        api_url=settings.api_url.rstrip("/") + "/",
        state_dir=file.parent / state_dir,
        config_file=settings.config_file and file.parent / settings.config_file,
        skills=tuple(file.parent / skill for skill in settings.skills),
        read_paths=tuple(file.parent / path for path in settings.read_paths),
        env_file=file,
        llm={name: values.text(each) for name, each in variables.items() if name[:4] == "LLM_"},
    )


def _with_model_credentials(settings: Settings, variables: Mapping[str, str]) -> Settings:
    found = model.credentials(variables, (each.model for each in settings.variants))
    return replace(settings, llm={**settings.llm, **found}) if found else settings


def _with_secrets(settings: Settings, variables: Mapping[str, str]) -> Settings:
    agent_secrets = {
        name: variables[name] for name in settings.all_secret_names if name in variables
    }
    own_secrets = [values.text(value) for name, value in variables.items() if is_secret(name)]
    return replace(
        settings,
        agent_secrets=agent_secrets,
        # Masking a shorter value, such as a local model's key "none", would mangle ordinary text.
        known_secrets=(
            *(key for key in own_secrets if len(key) >= 8),
            *(value for value in agent_secrets.values() if len(value) >= 6),
        ),
    )


def _conflicts(settings: Settings) -> Iterator[str]:
    if settings.scope == "single" and len(settings.channels) != 1:
        yield "SLACK_CHANNEL_ID: scope single needs exactly one channel"
    if settings.scope == "list" and not settings.channels:
        yield "SLACK_CHANNEL_IDS: scope list needs at least one channel"
    if settings.searches and not settings.user_token:
        yield "SLACK_USER_TOKEN: scope all-accessible needs it, to search"
    for each in settings.variants:
        if each.history_tool and each.backend == "server":
            yield (
                "SLACK_HISTORY_TOOL: an agent-server would store what the tool reads;"
                " turn it off, or use AGENT_BACKEND=embedded"
            )
        for skill in each.skills:
            if not os.path.isfile(skill / "SKILL.md"):  # noqa: PTH113  (this one never raises)
                yield f"AGENT_SKILLS: there is no SKILL.md in {skill}"
        for name in re.findall(r"\$\{(\w+)\}", str(each.mcp_servers)):
            if name not in each.secrets:
                yield f"AGENT_MCP_SERVERS: ${{{name}}} is not one of AGENT_SECRETS"
