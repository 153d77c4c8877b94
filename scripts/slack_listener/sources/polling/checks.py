"""Whether Slack's limits leave time to read every channel and thread."""

import math
from collections.abc import Iterator
from functools import partial

from slack_listener.channels import watched
from slack_listener.findings import Finding, Setup, fail, guarded, ok, warn
from slack_listener.slack.client import Refused, Throttled
from slack_listener.sources.polling import pace
from slack_listener.sources.polling.cursors import ScanState
from slack_listener.threads.wording import count

CAPPED_WAIT_SECONDS = 30  # An ordinary limit frees a call sooner than this.


def check(setup: Setup) -> Iterator[Finding]:
    yield from guarded("rate limit", _cap(setup))
    yield from guarded("pace", _pace(setup))


def _cap(setup: Setup) -> Iterator[Finding]:
    """Slack does not say whether an app is capped. Only a second call shows it."""
    joined = {each.id for each in watched.public_and_private(setup.slack.directory)}
    for channel in sorted(setup.channels & joined)[:1]:
        read, first = partial(setup.slack.reader.history_page, channel, 0, limit=1), None
        try:
            first = read()
            read()
        except Throttled as limit:
            yield _throttled(setup, bool(first) and limit.retry_seconds > CAPPED_WAIT_SECONDS)
        except Refused as refusal:
            # If Slack lists the token's scopes, the check of scopes has named a missing one.
            if refusal.code != "missing_scope" or not setup.slack.directory.me.scopes:
                yield fail("channels", f"Cannot read {channel}. {refusal}")
        else:
            yield ok("rate limit", "the app is not capped at one history call a minute")


def _throttled(setup: Setup, is_capped: bool) -> Finding:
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
    if setup.settings.reads_per_minute == 1:
        return warn("rate limit", f"{text} for faster answers.")
    return fail("rate limit", f"{text}, or set SLACK_READS_PER_MINUTE=1.")


def _pace(setup: Setup) -> Iterator[Finding]:
    settings, per_minute = setup.settings, setup.settings.reads_per_minute
    channels, threads = len(setup.channels), ScanState.load(setup.records).thread_count
    channel_round = pace.round_seconds(channels, per_minute)
    channel_bound = pace.QUIET_SECONDS + channel_round
    longest_interval = pace.thread_interval(settings.follow_seconds)
    thread_bound = max(channel_bound, longest_interval) + pace.round_seconds(threads, per_minute)
    text = (
        f"with {count(channels, 'channel')} and {count(threads, 'followed thread')}, every "
        f"channel is read within {math.ceil(channel_bound / 60)} min, and the quietest thread "
        f"within {math.ceil(thread_bound / 60)} min"
    )
    fix = "Read fewer channels, or set SLACK_APP_TOKEN for instant events."
    if max(channel_bound, thread_bound) > settings.catch_up_seconds:
        yield fail("pace", f"{text}, when requests are past SLACK_CATCH_UP_HOURS. {fix}")
    elif channel_round > pace.round_seconds(1, per_minute):  # One minute's calls are too few.
        yield warn("pace", f"{text}. {fix}")
    else:
        yield ok("pace", text)
