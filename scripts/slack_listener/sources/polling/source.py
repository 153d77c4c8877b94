"""Polling's entry in the table of sources."""

from collections.abc import Iterator

from slack_listener.slack.scopes import GROUP_DIRECT_MESSAGES, PRIVATE_CHANNELS, Scope, Wanted
from slack_listener.sources.polling import checks
from slack_listener.sources.polling.scanner import Scanner
from slack_listener.sources.source import SourceKind


def _scopes(wanted: Wanted) -> Iterator[Scope]:
    settings = wanted.settings
    yield Scope("channels:history", "read public channels")
    yield Scope("channels:read", "find and name public channels")
    if wanted.reads_private_channels:
        yield from PRIVATE_CHANNELS
    if settings.direct_messages:
        yield Scope("im:history", "read direct messages")
        yield Scope("im:read", "find direct messages")
        yield from GROUP_DIRECT_MESSAGES
    if any(each.trigger_reactions for each in settings.variants):
        yield Scope("reactions:read", "see a request made by reaction")
    if settings.searches:
        yield Scope("search:read", "search", token="user")
        yield Scope("channels:history", "read a thread that search found", token="user")
        if wanted.posts:
            yield Scope("chat:write.public", "answer where search finds a request")


POLLING = SourceKind("polling", Scanner, _scopes, checks.check)
