"""Eight processes, released together, have one winner in every round. RACE_ROUNDS sets how many."""

import os

import pytest

from tests.support import races

pytestmark = pytest.mark.timeout(1800 if "RACE_ROUNDS" in os.environ else 180)


@pytest.fixture
def rounds(store_variables):
    """Fewer on a runner, where a round costs up to a hundred calls."""
    return int(os.environ.get("RACE_ROUNDS", 10 if store_variables else 100))


def test_racing_claims_have_one_winner(store_variables, tmp_path, rounds):
    assert races.race(races.claim, store_variables, tmp_path, rounds) == {1: rounds}


def test_racing_takeovers_have_one_winner(store_variables, tmp_path, rounds):
    races.leave_expired_leases(store_variables, tmp_path, rounds)
    assert races.race(races.take_over, store_variables, tmp_path, rounds) == {1: rounds}
