"""What `doctor` says of the tool. It writes nothing to any repository."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from slack_listener import background
from slack_listener.agent.checkout.git import Git
from slack_listener.agent.checkout.repositories import CheckoutFailed
from slack_listener.findings import Finding, guarded, ok, warn
from slack_listener.settings import Settings
from slack_listener.tools.pull_request import rules
from slack_listener.tools.pull_request.github import GitHub

CHECK = "pull request"
PUSH_SECONDS = 30


def check_all(settings_by_address: Mapping[str, Settings]) -> Iterator[Finding]:
    def check(address: str) -> list[Finding]:
        return list(guarded(CHECK, _check(settings_by_address[address], address)))

    for findings in background.map_all(CHECK, check, settings_by_address):
        yield from findings


def _check(settings: Settings, address: str) -> Iterator[Finding]:
    obstacle = _obstacle_to_pushing(settings, address)
    name = rules.name_on_github(address, settings.github_url)
    if obstacle:
        yield warn(
            CHECK,
            f"The listener cannot push to {address}: {obstacle} Give it GITHUB_TOKEN or git "
            "credentials that may, or set AGENT_PULL_REQUESTS=false.",
        )
    elif not name:
        yield ok(
            CHECK, f"{address} takes branches. It is not on GitHub, so no pull request is opened."
        )
    elif not settings.github_token:
        yield warn(CHECK, f"{name} takes branches, but pull requests need GITHUB_TOKEN.")
    else:
        api = GitHub(settings.github_api_url, settings.github_token, before_call=lambda: None)
        with closing(api):
            api.latest_pull(api.project(name).full_name, "slack/doctor")
        yield ok(CHECK, f"{name} takes branches, and GITHUB_TOKEN can see its pull requests")


def _obstacle_to_pushing(settings: Settings, address: str) -> str:
    """A host decides who may push before it hears what, so a dry run of nothing is enough."""
    # A secret that only the runner's platform holds is not here.
    secrets = {
        name: each for name, each in settings.agent_secrets.items() if name in settings.secrets
    }
    try:
        with TemporaryDirectory() as scratch, Git(settings, secrets) as git:
            git.run("init", "-q", "--bare", "--template=", directory=Path(scratch)).checked()
            git.run(
                "push", "--dry-run", "--", address, ":refs/heads/slack/doctor",
                directory=Path(scratch), seconds=PUSH_SECONDS,
            ).checked()  # fmt: skip
    except CheckoutFailed as error:
        return " ".join(str(error).split())
    return ""
