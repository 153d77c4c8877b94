"""Tokens, scopes and channels."""

import re
from collections.abc import Collection, Iterable, Iterator

from slack_listener.channels import watched
from slack_listener.cli import manifest
from slack_listener.cli.listener import Listener
from slack_listener.findings import Finding, fail, guarded, ok, warn
from slack_listener.slack.client import Refused, scopes_of
from slack_listener.slack.message import Channel, is_direct
from slack_listener.slack.scopes import Scope, Wanted

CHANNELS_NAMED = 10

_CHANNEL_ID = re.compile(r"(?<![\w./])[CG](?=[A-Z]*\d)[A-Z0-9]{8,}\b")


def check_access(listener: Listener) -> Iterator[Finding]:
    """Raises if the bot token fails, as nothing else can then be asked."""
    me = listener.slack.directory.me
    yield ok("token", f"the bot @{me.name} in {me.url}")
    yield from guarded("scopes", _scopes(listener))
    yield from guarded("token", _user_token(listener))
    yield from guarded("channels", _channels(listener))


def try_token(listener: Listener, name: str) -> frozenset[str]:
    """Its scopes. Raises if Slack refuses the token in that setting."""
    if name == "bot_token":
        return listener.slack.directory.me.scopes
    method = "apps.connections.open" if name == "app_token" else "auth.test"
    return scopes_of(listener.slack.client.respond(method, token=name))


def joined(listener: Listener) -> dict[str, Channel]:
    return {each.id: each for each in watched.public_and_private(listener.slack.directory)}


def with_names(listener: Listener, findings: Iterable[Finding]) -> Iterator[Finding]:
    """A source knows channels only by id, and a person knows them by name."""

    def named(found: re.Match[str]) -> str:
        try:
            return f"#{listener.slack.directory.channel(found[0]).name}"
        except Refused:
            return found[0]

    return (Finding(x.check, x.level, _CHANNEL_ID.sub(named, x.text)) for x in findings)


def _scopes(listener: Listener) -> Iterator[Finding]:
    granted = listener.slack.directory.me.scopes
    is_listable = "channels:read" in granted
    private = is_listable and any(
        each.is_private and each.id in listener.watched.channels
        for each in joined(listener).values()
    )
    needed = manifest.needed_scopes(Wanted(listener.settings, private_channels=private))
    yield from _compare("bot", needed, granted)
    if listener.settings.searches and "SLACK_USER_TOKEN" in listener.variables:
        yield from _compare("user", needed, try_token(listener, "user_token"))


def _compare(token: str, scopes: Iterable[Scope], granted: Collection[str]) -> Iterator[Finding]:
    needed = sorted({each.name: each for each in scopes if each.token == token}.values())
    if not granted:  # Every token has some, so the header that lists them was dropped.
        names = ", ".join(each.name for each in needed)
        yield warn(
            "scopes",
            f"Slack's answer did not list the {token} token's scopes, as happens behind some "
            f"proxies. See that it has these, or try them with `doctor --post`: {names}.",
        )
        return
    missing = [each for each in needed if each.name not in granted]
    if not missing:
        yield ok("scopes", f"the {token} token has the {len(needed)} that these settings need")
        return
    fix = f"Add to the {token} token's scopes, under OAuth & Permissions, and reinstall the app"
    names = ", ".join(f"{each.name} (to {each.purpose})" for each in missing)
    yield (warn if all(each.is_optional for each in missing) else fail)(
        "scopes", f"{fix}: {names}."
    )


def _user_token(listener: Listener) -> Iterator[Finding]:
    if "SLACK_USER_TOKEN" in listener.variables:
        try_token(listener, "user_token")
        yield ok("token", "Slack accepts SLACK_USER_TOKEN")


def _channels(listener: Listener) -> Iterator[Finding]:
    me, known, found = listener.slack.directory.me, joined(listener), listener.watched
    invite = f"`/invite @{me.name}`"
    blind = not me.may("groups:read")
    hint = " A private one also needs the scopes of `manifest --private`." if blind else ""
    for problem in found.problems:
        yield fail("channels", problem.replace("`/invite @bot`", invite) + hint)
    for channel in sorted(
        each for each in found.channels - known.keys() - found.personal if not is_direct(each)
    ):
        text = f"The bot is not in {channel}, or it is archived. Check the id, and {invite} there."
        yield fail("channels", text + hint)
    names = sorted(f"#{known[each].name}" for each in found.channels & known.keys())
    if names:
        more = f" and {len(names) - CHANNELS_NAMED} more" if len(names) > CHANNELS_NAMED else ""
        yield ok("channels", f"the bot is in {', '.join(names[:CHANNELS_NAMED])}{more}")
    elif not listener.settings.channels:
        reads_more = listener.settings.direct_messages or listener.settings.searches
        yield (warn if reads_more else fail)("channels", f"It is in none. Type {invite} in one.")
