"""Git's variables: where it fetches from, what it signs in with, and that it never asks."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from slack_listener.agent.checkout import mirrors
from slack_listener.agent.interface import Job

TOKEN = "GITHUB_TOKEN"

_GIVE_TOKEN = f'echo username=x-access-token; echo "password=${TOKEN}"'
# Git hands a password that has worked to all its helpers, which may write it down. So this one
# takes the place of the operator's, and asks them itself, with `count` leaving our options out.
_OPERATORS_OR_TOKEN = """!f() {{
    export GIT_CONFIG_COUNT={count}
    case $1 in
        get) git credential fill 2>/dev/null || {{ {give_token}; }} ;;
        erase) git credential reject ;;
    esac
}}; f"""
# No person is there to answer. With these, git, ssh and gh fail at once where they would ask.
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "force",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
}


def for_mirroring(given: Mapping[str, str], github_url: str) -> dict[str, str]:
    """The `given` variables, and those for git that talks to a repository's host."""
    helper = _OPERATORS_OR_TOKEN.format(count=_config_count(given), give_token=_GIVE_TOKEN)
    helpers = ("", helper) if given.get(TOKEN) else ()  # An empty one clears the list.
    return _with_config(given, [(f"credential.{github_url}.helper", each) for each in helpers])


def for_agent(job: Job, base: Path) -> dict[str, str]:
    """The job's plain variables, and those for the agent's git. `base` holds the mirrors.

    Without a token for its host, `origin` is fetched from the mirror.
    """
    github = urlsplit(job.github_url).netloc
    config: list[tuple[str, str]] = []
    signed_in: tuple[str, ...] = ()
    if job.secrets.get(TOKEN):
        over_ssh = (f"git@{github}:", f"ssh://git@{github}/")
        signed_in = (f"{job.github_url}/", *over_ssh)
        config.append((f"credential.{job.github_url}.helper", f"!f() {{ {_GIVE_TOKEN}; }}; f"))
        config += [(f"url.{job.github_url}/.insteadOf", each) for each in over_ssh]
    for repository in job.repositories:
        if not repository.address.startswith(signed_in):
            mirror = mirrors.path_of(base, repository)
            config.append((f"url.{mirror}/.insteadOf", mirrors.fetch_address(repository)))
    host = {"GH_HOST": github} if signed_in and github != "github.com" else {}
    return _with_config({**host, **job.environment}, config)


def secrets_for_agent(job: Job) -> dict[str, str]:
    """`gh` wants an Enterprise Server's token under another name."""
    if TOKEN in job.secrets and urlsplit(job.github_url).netloc != "github.com":
        return {"GH_ENTERPRISE_TOKEN": job.secrets[TOKEN], **job.secrets}
    return job.secrets


def _config_count(variables: Mapping[str, str]) -> int:
    count = variables.get("GIT_CONFIG_COUNT", "")
    return int(count) if count.isdecimal() else 0


def _with_config(given: Mapping[str, str], config: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The options go after any that `given` already has."""
    found = {**given, **_NO_PROMPTS}
    for number, (key, value) in enumerate(config, _config_count(given)):
        found[f"GIT_CONFIG_KEY_{number}"], found[f"GIT_CONFIG_VALUE_{number}"] = key, value
        found["GIT_CONFIG_COUNT"] = str(number + 1)
    return found
