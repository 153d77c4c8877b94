"""Many followed threads cost a tick no more than a few, and each is still read."""

from slack_listener.sources.polling import parking
from slack_listener.sources.polling.cursors import ThreadCursor

DAY, THREADS = 86_400, 3000


def follow_many(listener):
    """They are past the horizon, so each needs a call of its own. It returns them, oldest first."""
    listener.tick()
    scan, roots = listener.scan, []
    for number in range(THREADS):
        roots.append(listener.say("a request", age_seconds=5 * DAY - number))
        at = float(roots[-1])
        cursor = ThreadCursor(at, at, at, at, followed_until=at + 14 * DAY, reached=at)
        scan.threads[f"{listener.channel}:{roots[-1]}"] = cursor
    scan.save(listener.ledger.records)
    return roots


def test_state_stays_small_and_every_thread_is_read_in_its_turn(listener, slack):
    roots = follow_many(listener)
    asked = {
        root: listener.ask("!status", thread_ts=root) for root in (roots[0], roots[1500], roots[-1])
    }
    for _ in range(THREADS // 150):
        listener.tick(SLACK_READS_PER_MINUTE="300")
        assert len(listener.scan.threads) < parking.AT_HAND + parking.BATCH_THREADS
        assert listener.scan.thread_count == THREADS
        slack.clock_offset_seconds += 125
        if all(map(listener.answers, asked)):
            break
    assert [len(listener.answers(root)) for root in asked] == [1, 1, 1]


def test_older_copy_of_the_state_still_finds_its_batches_and_unused_ones_are_pruned(
    listener, slack
):
    follow_many(listener)
    listener.tick(SLACK_READS_PER_MINUTE="200")
    records, older = listener.ledger.records, listener.scan
    for _ in range(3):
        slack.clock_offset_seconds += 125
        listener.tick(SLACK_READS_PER_MINUTE="200")
    assert older.parked.keys() - listener.scan.parked.keys()
    assert len(parking.all_threads(records, older)) == THREADS
    for _ in range(3):
        slack.clock_offset_seconds += 7200
        listener.tick(SLACK_READS_PER_MINUTE="1")
    assert set(records.keys(parking.PREFIX)) == {*listener.scan.parked, *listener.scan.unparked}
    assert len(parking.all_threads(records, listener.scan)) == THREADS
