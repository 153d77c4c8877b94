"""The evidence can fail: each safeguard is broken in turn, and the break must be caught."""

import pytest

from tests.support import breaks, races
from tests.support.delivery_machine import World, explore
from tests.support.kill_matrix import Boundary, plain, play


def test_race_catches_a_claim_that_is_not_atomic(tmp_path):
    rounds_by_winners = races.race(races.claim, {}, tmp_path, 100, [breaks.claim])
    assert max(rounds_by_winners) > 1


def test_kill_matrix_catches_a_missing_marker_look_up(host, tmp_path):
    after_the_post = Boundary("after", "chat.postMessage")
    with pytest.raises(AssertionError, match=r"\['The answer.', 'The answer.'\]"):
        play(plain, tmp_path / "trial", host, None, after_the_post, [breaks.marker_look_up])


@pytest.mark.parametrize("damage", [breaks.marker_look_up, breaks.second_record])
def test_state_machine_catches_a_broken_safeguard(damage, request):
    request.addfinalizer(damage().stop)
    with pytest.raises(AssertionError, match="Doubled"):
        explore(seed=1, examples=300)


@pytest.mark.parametrize("damage", [breaks.lease_check, breaks.move_at_takeover])
def test_state_machine_catches_a_broken_safeguard_that_the_second_record_would_cover(
    damage, request, monkeypatch
):
    request.addfinalizer(breaks.second_record().stop)
    monkeypatch.setattr(World, "restores", False)
    request.addfinalizer(damage().stop)
    with pytest.raises(AssertionError, match="Doubled"):
        explore(seed=1, examples=300)
