"""Git's variables: where it fetches from, what it signs in with, and that it never asks."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from slack_listener.agent.checkout import mirrors
from slack_listener.agent.interface import Job

TOKEN = "GITHUB_TOKEN"

_HELPER = f'!f() {{ echo username=x-access-token; echo "password=${TOKEN}"; }}; f'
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
    return _with_config(given, _token_config(given, github_url))


def for_agent(job: Job, base: Path) -> dict[str, str]:
    """The job's plain variables, and those for the agent's git. `base` holds the mirrors.

    Without a token for its host, `origin` is fetched from the mirror.
    """
    config = _token_config(job.secrets, job.github_url)
    github = urlsplit(job.github_url).netloc
    over_ssh = (f"git@{github}:", f"ssh://git@{github}/")
    signed_in = (f"{job.github_url}/", *over_ssh) if config else ()
    config += [(f"url.{job.github_url}/.insteadOf", each) for each in signed_in[1:]]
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


def _token_config(variables: Mapping[str, str], github_url: str) -> list[tuple[str, str]]:
    return [(f"credential.{github_url}.helper", _HELPER)] if variables.get(TOKEN) else []


def _with_config(given: Mapping[str, str], config: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The options go after any that `given` already has."""
    found = {**given, **_NO_PROMPTS}
    count = given.get("GIT_CONFIG_COUNT", "")
    for number, (key, value) in enumerate(config, int(count) if count.isdecimal() else 0):
        found[f"GIT_CONFIG_KEY_{number}"], found[f"GIT_CONFIG_VALUE_{number}"] = key, value
        found["GIT_CONFIG_COUNT"] = str(number + 1)
    return found
