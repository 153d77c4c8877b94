"""500 channels and 1,000 open threads, under Slack's rate limits, with one of each active."""

import time
from itertools import pairwise

from slack_listener.rules import pace
from slack_listener.rules.cursors import ThreadCursor
from tests.benchmarks.world import cost, print_table, running, world

CHANNELS, THREADS, DAY = 500, 1000, 86_400


def open_threads(listener):
    """Threads past the horizon, as the listener would have noted them. Each needs a call."""
    cost(listener, SLACK_READS_PER_MINUTE="1")
    progress, now = listener.ledger.progress(), time.time()
    for n in range(THREADS):
        channel = listener.channels[n % CHANNELS]
        ts = listener.say("an old request", channel=channel, age_seconds=4 * DAY + n)
        cursor = ThreadCursor(float(ts), now - DAY, now - DAY, float(ts), followed_until=now + DAY)
        progress.threads[f"{channel}:{ts}"] = cursor
    for cursor in progress.channels.values():
        cursor.reach = now - 3 * DAY
    progress.channels[listener.channel].active_at = now
    listener.ledger.save_progress(progress)


def main(arguments):
    minutes = float(arguments[0]) if arguments else 4
    with world(CHANNELS) as listener:
        open_threads(listener)
        ts, started = listener.ask(), time.time()
        listener.slack.calls.clear()
        with running(listener, SLACK_LISTEN_SECONDS="86400"):
            listener.wait_for_answers(ts, timeout_seconds=120)
            active_from = time.time()
            while time.time() < started + minutes * 60:
                time.sleep(45)
                listener.reply(ts, "!status")
        rows = [
            (
                "Responses with HTTP 429",
                str(sum(call.status == 429 for call in listener.slack.calls)),
            )
        ]
        for name, method, total in (
            ("channel", "history", CHANNELS),
            ("thread", "replies", THREADS),
        ):
            reads = {}
            for call in listener.calls(f"conversations.{method}"):
                reads.setdefault((call.args["channel"], call.args.get("ts")), []).append(call.at)
            active = [
                at
                for at in reads[listener.channel, ts if name == "thread" else None]
                if at > active_from
            ]
            gap = max(later - earlier for earlier, later in pairwise(active))
            wait = max(times[0] for times in reads.values()) - started
            bound = pace.round_seconds(total, 50) / 60
            rows += [
                (f"Longest gap between reads of the active {name}", f"{gap:.1f} s"),
                (
                    f"{name.title()}s read",
                    f"{len(reads)} of {total} in {wait / 60:.1f} min; bound {bound:.0f} min",
                ),
            ]
    print_table(("Figure", "Measured"), rows)
    return 0
