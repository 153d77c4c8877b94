"""The `slack` tool's entry in the table of tools."""

from collections.abc import Iterator

from slack_listener.findings import Finding, Setup, warn
from slack_listener.slack.scopes import PRIVATE_CHANNELS, Scope, Wanted
from slack_listener.tools.history import access
from slack_listener.tools.history.reader import History
from slack_listener.tools.history.spec import SPEC
from slack_listener.tools.tool import Arguments, Caller, Tool

_TITLES = {
    "list_channels": "List Slack channels",
    "fetch_history": "Read Slack history",
    "fetch_thread": "Read a Slack thread",
    "find_messages": "Search Slack history",
}


def _serve(caller: Caller, arguments: Arguments) -> str:
    settings, directory = caller.settings, caller.slack.directory
    grant = access.authority(
        caller.requests, settings.history_cross_channel_users, settings.history_allowed_channels
    )
    if settings.history_channels:
        standings = [directory.standing(each.message) for each in caller.requests]
        if access.may_read_named(standings):
            grant = grant._replace(named=settings.history_channels)
    return History(caller.slack, caller.thread, grant, caller.mask).serve(arguments)


def _scopes(wanted: Wanted) -> Iterator[Scope]:
    is_on = any(map(access.is_on, wanted.settings.variants))
    if is_on and wanted.settings.history_cross_channel_users:
        yield from PRIVATE_CHANNELS
    if any(each.history_channels for each in wanted.settings.variants):
        yield Scope("channels:history", "read the channels in history_channels")
        yield Scope("channels:read", "see that the channels in history_channels are public")


def _check(setup: Setup) -> Iterator[Finding]:
    is_on = any(map(access.is_on, setup.settings.variants))
    if is_on and not access.may_offer_tool(setup.slack.directory.me):
        yield warn("history tool", "It is not offered, as the token is not for one workspace.")
    elif is_on and setup.settings.backend == "server":
        yield warn("history tool", "It is not offered, as an agent-server would store its results.")


HISTORY = Tool(
    SPEC,
    is_offered=lambda settings, me: access.is_on(settings) and access.may_offer_tool(me),
    serve=_serve,
    title=lambda arguments: _TITLES.get(str(arguments.get("action")), "Read Slack"),
    scopes=_scopes,
    check=_check,
)
