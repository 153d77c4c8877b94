"""Who gets the next place for a turn."""

from slack_listener.slack.message import Message
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.request import Decision, Origin, Reason, Request
from slack_listener.turn.places import Places


def ask(places, number, user, channel="C1"):
    message = Message(channel, f"{number}.0", f"{number}.0", user=user)
    decision = Decision(Reason.MENTION, from_bot=user.startswith("B"))
    return places.take(message.thread, Request(message.ts, Origin.MESSAGE, message, decision, 0))


def test_last_quarter_is_kept_for_people_with_nothing_running():
    places = Places(10)
    assert [ask(places, n, "U1") for n in range(12)] == [True] * 8 + [False] * 4
    assert [ask(places, 20 + n, user) for n, user in enumerate(["B1", "U2", "U2", "U3", "U4"])] == [
        False,
        True,
        False,
        True,
        False,
    ]


def test_people_go_before_bots_and_the_least_served_first():
    places = Places(3)
    assert all(ask(places, n, user) for n, user in enumerate(["U1", "U1", "U2"]))
    for number, user, channel in [
        (10, "B1", "C2"),
        (11, "U1", "C1"),
        (12, "U3", "C1"),
        (13, "U4", "C2"),
    ]:
        assert not ask(places, number, user, channel)
    order = []
    places.leave(ThreadKey("C1", "2.0"))
    while line := places.next_in_line():
        order.append(line[0].ts)
        places.leave(line[0])
    assert order == ["13.0", "12.0", "11.0", "10.0"]
