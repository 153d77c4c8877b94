"""500 channels and 1,000 open threads, under Slack's rate limits, with one of each active.

Ticks start as under cron, so the limits must also hold across their hand-overs.
"""

import time
from collections import defaultdict
from itertools import pairwise

from slack_listener.sources.polling import pace
from slack_listener.sources.polling.cursors import ThreadCursor
from tests.benchmarks.processes import cost, under_cron
from tests.benchmarks.tables import print_table
from tests.benchmarks.world import world

CHANNELS, THREADS, DAY = 500, 1000, 86_400


def open_threads(listener):
    """Threads past the horizon, as the listener would have noted them. Each needs a call."""
    cost(listener, SLACK_READS_PER_MINUTE="1")
    scan, now = listener.scan, time.time()
    for n in range(THREADS):
        channel = listener.channels[n % CHANNELS]
        ts = listener.say("an old request", channel=channel, age_seconds=4 * DAY + n)
        cursor = ThreadCursor(float(ts), now - DAY, now - DAY, float(ts), followed_until=now + DAY)
        scan.threads[f"{channel}:{ts}"] = cursor
    for cursor in scan.channels.values():
        cursor.reach = now - 3 * DAY
    scan.channels[listener.channel].active_at = now
    scan.save(listener.ledger.records)


def read_times(listener, method):
    """By channel and thread."""
    reads = defaultdict(list)
    for call in listener.calls(method):
        reads[call.args["channel"], call.args.get("ts")].append(call.at)
    return reads


def main(arguments):
    minutes = float(arguments[0]) if arguments else 4
    with world(CHANNELS) as listener:
        open_threads(listener)
        ts, started = listener.ask(), time.time()
        listener.slack.calls.clear()
        with under_cron(listener):
            listener.wait_for_answers(ts, timeout_seconds=120)
            active_from = time.time()
            while time.time() < started + minutes * 60:
                time.sleep(45)
                listener.reply(ts, "!status")
        limited = sum(call.status == 429 for call in listener.slack.calls)
        rows = [("Responses with HTTP 429", str(limited))]
        for name, method, total, active in (
            ("channel", "conversations.history", CHANNELS, (listener.channel, None)),
            ("thread", "conversations.replies", THREADS, (listener.channel, ts)),
        ):
            reads = read_times(listener, method)
            gap = max(b - a for a, b in pairwise(at for at in reads[active] if at > active_from))
            first_reads = [times[0] for key, times in reads.items() if key[1] != ts]
            minutes = (max(first_reads) - started) / 60
            bound = pace.round_seconds(total, 50) / 60
            read = f"{len(first_reads)} of {total} in {minutes:.1f} min; bound {bound:.0f} min"
            rows.append((f"Longest gap between reads of the active {name}", f"{gap:.1f} s"))
            rows.append((f"{name.title()}s read", read))
    print_table(("Figure", "Measured"), rows)
    return 0
