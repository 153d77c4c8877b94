"""Eight processes, released together, have one winner in every round."""

from tests.support import races

ROUNDS = 100


def test_racing_claims_have_one_winner(store_variables, tmp_path):
    assert races.race(races.claim, store_variables, tmp_path, ROUNDS) == {1: ROUNDS}


def test_racing_takeovers_have_one_winner(store_variables, tmp_path):
    races.leave_expired_leases(store_variables, tmp_path, ROUNDS)
    assert races.race(races.take_over, store_variables, tmp_path, ROUNDS) == {1: ROUNDS}
