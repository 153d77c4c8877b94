"""Which of many followed threads are weighed for the next read."""

from slack_listener.sources.polling.agenda import Read, Shortlist
from slack_listener.sources.polling.cursors import ChannelCursor, ScanState, ThreadCursor
from slack_listener.sources.polling.pace import Pace, round_seconds
from slack_listener.thread_key import ThreadKey
from slack_listener.times import DAY_SECONDS

NOW, LIMIT = 100.0 * DAY_SECONDS, 50


def quiet_threads(count):
    """Past the horizon, so that each needs a call of its own."""
    progress = ScanState({"C1": ChannelCursor(NOW, NOW, reach=NOW - 3 * DAY_SECONDS)})
    for n in range(count):
        at = NOW - 4 * DAY_SECONDS - n
        progress.threads[f"C1:{at}"] = ThreadCursor(at, at, at, at)
    return progress


def test_every_thread_is_read_within_the_bound_though_few_are_weighed():
    progress = quiet_threads(1000)
    shortlist, schedule = Shortlist(progress, LIMIT, anywhere=False), Pace(LIMIT)
    for step in range(4 * int(round_seconds(1000, LIMIT))):
        now = NOW + step / 4
        if now >= schedule.next_at(now):
            reads = shortlist.reads(now, opening=False)
            assert len(reads) <= 2 * LIMIT
            for read in schedule.steady(reads, now, room=1):
                progress.threads[read.target].read_at = now
    assert min(each.read_at for each in progress.threads.values()) >= NOW


def test_thread_with_news_does_not_wait_for_a_survey():
    progress = quiet_threads(1000)
    shortlist = Shortlist(progress, LIMIT, anywhere=False)
    weighed = shortlist.reads(NOW, opening=False)
    key = next(each for each in progress.threads if Read("replies", each) not in weighed)
    progress.threads[key].expected = NOW
    shortlist.add(ThreadKey.parse(key))
    assert shortlist.reads(NOW + 1, opening=False)[Read("replies", key)].behind
