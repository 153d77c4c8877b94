"""Tokens, scopes and channels, and whether Slack's limits leave time to read them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from slack_listener.cli import manifest
from slack_listener.cli.listener import Listener
from slack_listener.cli.terminal import count
from slack_listener.findings import Finding, fail, guarded, ok, warn
from slack_listener.settings import DEFINITIONS
from slack_listener.slack import scopes
from slack_listener.slack.client import Refused, Throttled, scopes_of
from slack_listener.slack.message import Channel, is_direct
from slack_listener.sources import watched
from slack_listener.sources.polling import pace

CAPPED_WAIT_SECONDS = 30  # An ordinary limit frees a call sooner than this.
CHANNELS_NAMED = 10


def check_all(listener: Listener) -> Iterator[Finding]:
    yield from check_access(listener)
    yield from guarded("rate limit", _cap(listener))
    yield from guarded("pace", _pace(listener))


def check_access(listener: Listener) -> Iterator[Finding]:
    """Raises if the bot token fails, as nothing else can then be asked."""
    me = listener.slack.directory.me
    yield ok("token", f"the bot @{me.name} in {me.url}")
    yield from guarded("scopes", _scopes(listener))
    yield from guarded("token", _other_tokens(listener))
    yield from guarded("channels", _channels(listener))


def try_token(listener: Listener, name: str) -> frozenset[str]:
    """Its scopes. Raises if Slack refuses the token in that setting."""
    if name == "bot_token":
        return listener.slack.directory.me.scopes
    method = "apps.connections.open" if name == "app_token" else "auth.test"
    return scopes_of(listener.slack.client.respond(method, token=name))


def joined(listener: Listener) -> dict[str, Channel]:
    return {each.id: each for each in watched.public_and_private(listener.slack.directory)}


def _scopes(listener: Listener) -> Iterator[Finding]:
    granted = listener.slack.directory.me.scopes
    is_listable = "channels:read" in granted
    private = is_listable and any(
        each.is_private and each.id in listener.scope.channels for each in joined(listener).values()
    )
    features = manifest.features(listener.settings, private=private)
    yield _compare("bot", scopes.bot_scopes(features), granted)
    if features.search and "SLACK_USER_TOKEN" in listener.variables:
        yield _compare("user", scopes.user_scopes(features), try_token(listener, "user_token"))


def _compare(kind: str, needed: Mapping[str, str], granted: Iterable[str]) -> Finding:
    if missing := [f"{each} (to {needed[each]})" for each in sorted(needed.keys() - granted)]:
        fix = f"Add to the {kind} token's scopes, under OAuth & Permissions, and reinstall the app"
        return fail("scopes", f"{fix}: {', '.join(missing)}.")
    return ok("scopes", f"the {kind} token has the {len(needed)} that these settings need")


def _other_tokens(listener: Listener) -> Iterator[Finding]:
    for name in ("user_token", "app_token"):
        if (variable := DEFINITIONS[name].variable) in listener.variables:
            try_token(listener, name)
            yield ok("token", f"Slack accepts {variable}")


def _channels(listener: Listener) -> Iterator[Finding]:
    me, known, found = listener.slack.directory.me, joined(listener), listener.scope
    invite = f"`/invite @{me.name}`"
    blind = "groups:read" not in me.scopes
    hint = " A private one also needs the scopes of `manifest --private`." if blind else ""
    for problem in found.problems:
        yield fail("channels", problem.replace("`/invite @bot`", invite) + hint)
    for channel in sorted(each for each in found.channels - known.keys() if not is_direct(each)):
        text = f"The bot is not in {channel}, or it is archived. Check the id, and {invite} there."
        yield fail("channels", text + hint)
    if names := sorted(f"#{known[each].name}" for each in found.channels & known.keys()):
        more = f" and {len(names) - CHANNELS_NAMED} more" if len(names) > CHANNELS_NAMED else ""
        yield ok("channels", f"the bot is in {', '.join(names[:CHANNELS_NAMED])}{more}")
    elif not listener.settings.channels:
        reads_more = listener.settings.direct_messages or listener.settings.scope != "all-public"
        yield (warn if reads_more else fail)("channels", f"It is in none. Type {invite} in one.")


def _cap(listener: Listener) -> Iterator[Finding]:
    """Slack does not say whether an app is capped. Only a second call shows it."""
    for channel in sorted(listener.scope.channels & joined(listener).keys())[:1]:
        read, first = partial(listener.slack.reader.history_page, channel, 0, limit=1), None
        try:
            first = read()
            read()
        except Throttled as limit:
            yield _throttled(listener, bool(first) and limit.retry_seconds > CAPPED_WAIT_SECONDS)
        except Refused:
            return  # The check of scopes names the cause.
        else:
            yield ok("rate limit", "the app is not capped at one history call a minute")


def _throttled(listener: Listener, is_capped: bool) -> Finding:
    if not is_capped:
        return warn(
            "rate limit",
            "Slack is limiting history calls just now. To test for the cap of one a minute, "
            "`pause`, wait a minute and run this again.",
        )
    text = (
        "Slack allowed one history call and refused the next, as it does for apps distributed "
        "outside its Marketplace. Create an internal app with `manifest`"
    )
    if listener.settings.reads_per_minute == 1:
        return warn("rate limit", f"{text} for faster answers.")
    return fail("rate limit", f"{text}, or set SLACK_READS_PER_MINUTE=1.")


def _pace(listener: Listener) -> Iterator[Finding]:
    settings, per_minute = listener.settings, listener.settings.reads_per_minute
    channels, threads = len(listener.scope.channels), len(listener.ledger.progress().threads)
    channel_round = pace.round_seconds(channels, per_minute)
    channel_bound = pace.QUIET_SECONDS + channel_round
    longest_interval = pace.thread_interval(settings.follow_seconds)
    thread_bound = max(channel_bound, longest_interval) + pace.round_seconds(threads, per_minute)
    text = (
        f"with {count(channels, 'channel')} and {count(threads, 'followed thread')}, every "
        f"channel is read within {math.ceil(channel_bound / 60)} min, and the quietest thread "
        f"within {math.ceil(thread_bound / 60)} min"
    )
    fix = "Read fewer channels, or set SLACK_APP_TOKEN and run `listen` for instant events."
    if max(channel_bound, thread_bound) > settings.catch_up_seconds:
        yield fail("pace", f"{text}, when requests are past SLACK_CATCH_UP_HOURS. {fix}")
    elif channel_round > pace.round_seconds(1, per_minute):  # More than one minute's calls.
        yield warn("pace", f"{text}. {fix}")
    else:
        yield ok("pace", text)
