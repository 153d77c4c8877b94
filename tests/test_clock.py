import time

import pytest

from slack_listener.clock import Clock

DAY = 86_400


class Local:
    step_seconds = 0

    def __call__(self):
        return time.time() + self.step_seconds


def ahead(reading):
    return reading() - time.time()


def about(seconds):
    return pytest.approx(seconds, abs=30)


def test_step_of_the_local_clock_moves_nothing():
    clock = Clock(local := Local())
    local.step_seconds = -600
    assert (ahead(clock.steady), ahead(clock.now)) == (about(0), about(0))


def test_one_wrong_date_moves_nothing():
    clock = Clock()
    for seconds in (0, 20 * DAY):
        clock.observe(time.time() + seconds, 0)
    assert [ahead(each) for each in (clock.now, clock.cautious, clock.agreed)] == [about(0)] * 3


def test_wrong_first_date_moves_no_cursor_and_is_soon_outvoted():
    clock = Clock()
    clock.observe(time.time() + 20 * DAY, 0)
    assert (clock.is_disputed, ahead(clock.cautious)) == (True, about(0))
    clock.observe(time.time(), 0)
    assert (clock.is_disputed, ahead(clock.now)) == (False, about(0))


@pytest.mark.parametrize("seconds", [-DAY, DAY])
def test_two_dates_set_the_time_but_deleting_goes_by_the_earlier_clock(seconds):
    clock = Clock()
    for each in (0, seconds, seconds):
        clock.observe(time.time() + each, 0)
    assert (ahead(clock.now), ahead(clock.steady)) == (about(seconds), about(0))
    assert ahead(clock.agreed) == about(min(0, seconds))
