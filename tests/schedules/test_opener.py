import uuid

import pytest

from slack_listener.errors import Unavailable
from slack_listener.schedules.opener import Opener
from slack_listener.schedules.schedule import Opening, Schedule
from slack_listener.schedules.store import Schedules


@pytest.fixture
def post(listener):
    """Posts a run's opening as a new tick would, and keeps what that tick saves."""

    def post(opening, began_at):
        parts = listener.assemble()
        lease, store = (
            parts.ledger.leases.acquire(uuid.uuid4().hex),
            Schedules(parts.ledger.records),
        )
        opener = Opener(lease, store, parts.slack, parts.clock, began_at, 1)
        schedule = Schedule("id", listener.channel, "look", "UTC", "0 9 * * *")
        return opener.post(schedule, opening, "a run", post.saved.append)

    post.saved = []
    return post


def test_holder_that_wakes_and_posts_withdraws_its_copy(slack, timetable, post):
    opening = Opening(int(slack.now()), slack.now())
    successors, woken = post(opening, began_at=0), post(opening, began_at=0)
    assert [each["ts"] for each in timetable.posts()] == [successors.ts]
    assert woken == successors


def test_search_that_slack_cuts_short_carries_on_where_it_stopped(listener, slack, timetable, post):
    opening = Opening(int(slack.now()), slack.now())
    first = post(opening, began_at=0)
    for number in range(1100):
        listener.say(f"chatter {number}")
    slack.fail(
        "conversations.history", "503", when=lambda args: float(args["latest"]) < slack.now() + 60
    )
    with pytest.raises(Unavailable):
        post(opening, began_at=slack.now())
    reads = len(listener.calls("conversations.history"))
    assert post(post.saved[-1], began_at=slack.now()).ts == first.ts
    assert (len(listener.calls("conversations.history")), len(timetable.posts())) == (reads + 1, 1)
