from contextlib import suppress
from types import SimpleNamespace

import pytest

from slack_listener.slack.client import Throttled
from slack_listener.slack.post_queue import PATIENCE_SECONDS, POSTS, POSTS_SECONDS, PostQueue


@pytest.fixture
def clock():
    made = SimpleNamespace(time=0.0, steady=lambda: made.time)
    return made


@pytest.fixture
def full(clock):
    queue = PostQueue(clock)
    for number in range(POSTS):
        clock.time = number
        queue.take_turn(number)
    return queue


def seconds_to_wait(queue, post):
    with pytest.raises(Throttled) as throttled:
        queue.join(post)
    return throttled.value.retry_seconds


def test_slow_post_keeps_its_turn_while_quicker_ones_keep_coming(full, clock):
    clock.time += seconds_to_wait(full, "slow") + 0.01
    seconds_to_wait(full, "quick")
    full.join("slow")
    clock.time += 0.5  # Its thread is looked for, and its try is saved.
    seconds_to_wait(full, "quick")
    full.take_turn("slow")
    assert not full.has_place("slow")


def test_posts_go_in_the_order_in_which_they_asked_and_no_call_goes_unused(full, clock):
    posts = list("abcdefghijklmnopqrst")
    due_at = {post: clock.time + seconds_to_wait(full, post) for post in posts}
    sent_at = {}
    while due_at:
        post = min(reversed(due_at), key=due_at.get)  # Of those that wake together, the last wins.
        clock.time = max(clock.time, due_at.pop(post) + 0.001)
        try:
            full.take_turn(post)
            sent_at[post] = clock.time
        except Throttled as throttled:
            due_at[post] = clock.time + throttled.retry_seconds
    assert list(sent_at) == posts
    assert sent_at["t"] < (len(posts) + POSTS) * POSTS_SECONDS / POSTS * 1.1


def test_place_that_is_not_used_is_given_up(clock):
    queue = PostQueue(clock)
    for number in range(POSTS):
        queue.join(number)
    assert queue.room() == 0
    clock.time += PATIENCE_SECONDS
    assert queue.room() == POSTS


def test_waiting_posts_leave_no_room_for_a_card(full, clock):
    for post in "abc":
        with suppress(Throttled):
            full.join(post)
    clock.time += 2.5
    assert full.room() == 2 - 3
