"""The `pull_request` tool's entry in the table of tools. Its work is loaded when first used."""

from collections.abc import Iterator

from slack_listener.agent.checkout.repositories import repositories_of
from slack_listener.findings import Finding, Setup
from slack_listener.settings import Settings
from slack_listener.tools.pull_request.spec import SPEC
from slack_listener.tools.tool import Arguments, Caller, Tool


def _is_wanted(settings: Settings) -> bool:
    return settings.pull_requests and bool(settings.repositories)


def _serve(caller: Caller, arguments: Arguments) -> str:
    from slack_listener.tools.pull_request.proposal import propose

    return propose(caller, arguments)


def _check(setup: Setup) -> Iterator[Finding]:
    from slack_listener.tools.pull_request.check import check_all

    wanted = filter(_is_wanted, setup.settings.variants)
    addresses = {each.address: variant for variant in wanted for each in repositories_of(variant)}
    return check_all(addresses)


PULL_REQUEST = Tool(
    SPEC,
    is_offered=lambda settings, me: _is_wanted(settings),
    serve=_serve,
    title=lambda arguments: "Push, and propose a pull request",
    check=_check,
    is_contained=True,
)
