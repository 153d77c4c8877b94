"""Interleavings of ticks on one thread. MACHINE_EXAMPLES and MACHINE_SEED explore further."""

import os

import pytest

from tests.support.delivery_machine import LEASE_SECONDS, World, explore
from tests.support.schedule_machine import WorldWithSchedule


@pytest.fixture
def world():
    """The machine, to be stepped by hand. On leaving, it checks that each request has an answer."""
    made = World()
    yield made
    made.teardown()


@pytest.mark.timeout(0 if "MACHINE_EXAMPLES" in os.environ else 600)
@pytest.mark.parametrize("kind", [World, WorldWithSchedule])
def test_every_interleaving_ends_with_one_answer_each(kind):
    seed, examples = os.environ.get("MACHINE_SEED", 1), os.environ.get("MACHINE_EXAMPLES", 60)
    explore(int(seed), int(examples), kind)


@pytest.mark.parametrize("earlier_saves", range(4))
def test_late_save_of_a_frozen_holder_revives_nothing(world, earlier_saves):
    world.start("save", earlier_saves)
    assert world.live
    world.freeze_all_while_another_takes_over(asks=True)
    world.settle()


@pytest.mark.parametrize("fault", [None, "unanswered"])
def test_late_post_of_a_frozen_holder_is_withdrawn(world, fault):
    frozen = world.start_before_post()
    world.freeze_all_while_another_takes_over(asks=False)
    [kept] = world.listener.posts(world.root)
    frozen.step(fault)
    assert len(world.listener.posts(world.root)) == 2
    frozen.run_to()
    assert world.listener.posts(world.root) == [kept]


@pytest.mark.parametrize("faults", [["unanswered"], [None, "lost"], ["unanswered", "lost", "lost"]])
def test_late_opening_of_a_frozen_holder_is_withdrawn(faults):
    world = WorldWithSchedule()
    frozen = world.start_before_post()
    world.freeze_all_while_another_takes_over(asks=False)
    for fault in faults:
        frozen.step(fault)
    assert world._copies()["schedule"] == 2
    world.teardown()


def test_late_post_is_withdrawn_though_the_store_cannot_say_who_holds_the_lease(world):
    frozen = world.start_before_post()
    world.freeze_all_while_another_takes_over(asks=False)
    frozen.step()
    assert frozen.next_call[1].startswith("lease:")
    frozen.step("lost")
    frozen.run_to()
    assert len(world.listener.posts(world.root)) == 1


def test_two_frozen_holders_do_not_withdraw_each_others_post(world):
    first = world.start_before_post()
    world.wait(LEASE_SECONDS + 1)
    second = world.start_before_post()
    world.wait(LEASE_SECONDS + 1)
    for tick in (first, second):
        tick.step()
        tick.run_to(lambda operation, _: operation == "chat.delete")
    world.settle()


def test_try_dated_by_a_fast_clock_does_not_hold_up_the_answer(world):
    tick = world.start_before_post()
    tick.skew_seconds = 3600
    tick.step("lost")
    tick.skew_seconds = 0
    world.settle()


@pytest.mark.parametrize(("before", "after"), [(0, 30), (-3600, -3600), (-3600, 0)])
def test_clock_that_jumps_does_not_cut_short_the_wait_for_a_post_to_show(world, before, after):
    tick = world.start_before_post()
    tick.skew_seconds = before
    tick.step("unanswered")
    tick.skew_seconds = after
    world.settle()


@pytest.mark.parametrize("asks", [False, True])
@pytest.mark.parametrize("earlier_writes", range(6))
def test_pruning_that_freezes_halfway_revives_nothing(world, earlier_writes, asks):
    """The thread was taken over once, so a stale record lies under its last one."""
    world.start("save", 2)
    world.freeze_all_while_another_takes_over(asks=True)
    world.prune_weeks_later("write", earlier_writes)
    world.freeze_all_while_another_takes_over(asks)
    world.settle()
