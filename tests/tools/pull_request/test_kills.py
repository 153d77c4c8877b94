"""The kill matrix's pull request. KILL_MATRIX=all tries each push and each call to GitHub."""

import os

import pytest

from tests.support.kill_matrix import GITHUB_STEPS, Boundary, play, pull_request

IS_WHOLE = os.environ.get("KILL_MATRIX") == "all"
SAMPLE = [Boundary("after", "push"), Boundary("after", "pulls.create")]


@pytest.mark.timeout(1800 if IS_WHOLE else 240)
def test_kill_at_a_push_or_a_call_to_github_leaves_one_pull_request(host, tmp_path):
    boundaries = SAMPLE
    if IS_WHOLE:
        rehearsal = play(pull_request, tmp_path / "rehearsal", host)
        boundaries = [each for each in rehearsal.boundaries if each.step in GITHUB_STEPS]
        assert {each.step for each in boundaries} == set(GITHUB_STEPS)
    for number, boundary in enumerate(boundaries):
        print(boundary)
        assert play(pull_request, tmp_path / str(number), host, target=boundary).is_killed
