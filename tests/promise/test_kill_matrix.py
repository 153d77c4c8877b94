"""SIGKILL at the boundaries of four scenarios. KILL_MATRIX=all tries each; a number is a seed."""

import os
import random
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from tests.support.kill_matrix import SCENARIOS, Boundary, approval, play

CHOICE = os.environ.get("KILL_MATRIX", "1")
SAMPLE = 3  # Boundaries of each scenario, of each kind.
ON_SERVER = pytest.param("server", marks=pytest.mark.xdist_group("runner"))
SIDE_BY_SIDE = 6
TRIES = 3  # The card and the scan run beside the turn, so a run may skip one of their writes.


@pytest.mark.timeout(3600 if CHOICE == "all" else 180)
@pytest.mark.parametrize("kind", ["sqlite", "runner", ON_SERVER])
def test_kill_at_a_boundary_leaves_one_answer_and_nothing_else(kind, request, host, tmp_path):
    """The runner's KV store takes SQLite's place, or an agent-server the embedded agent's."""
    runner = None if kind == "sqlite" else request.getfixturevalue("runner")
    new_kv = runner.new_kv if kind == "runner" else lambda: None
    settings = runner.as_backend if kind == "server" else {}
    folders = (tmp_path / str(number) for number in count())

    def trial(scenario, folder, boundary=None):
        return play(scenario, folder, host, new_kv(), boundary, **settings)

    def kill_at(scenario, boundary, folder):
        try:
            for attempt in range(TRIES):
                if trial(scenario, folder / str(attempt), boundary).is_killed:
                    return "recovered"
        except Exception:
            print(f"FAILED {scenario.__name__}, {boundary}, in {folder}\n{traceback.format_exc()}")
            return "failed"
        print(f"Not reached: {scenario.__name__}, {boundary}")
        return "not reached"

    chooser, cases = random.Random(f"{CHOICE} {kind}"), []
    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        rehearsals = [pool.submit(trial, each, next(folders)) for each in SCENARIOS]
        for scenario, rehearsal in zip(SCENARIOS, rehearsals, strict=True):
            boundaries = rehearsal.result().boundaries
            for each in boundaries if CHOICE == "all" else chooser.sample(boundaries, SAMPLE):
                cases.append((scenario, pool.submit(kill_at, scenario, each, next(folders))))

    for scenario in SCENARIOS:
        tally = Counter(case.result() for each, case in cases if each is scenario)
        print(kind, scenario.__name__, dict(tally))
    results = Counter(case.result() for _, case in cases)
    assert results["failed"] == 0
    assert results["recovered"] >= 0.75 * len(cases)


def test_approval_counts_though_the_tick_that_asked_died_before_noting_its_post(host, tmp_path):
    trial = play(approval, tmp_path / "trial", host, None, Boundary("after", "chat.postMessage"))
    assert trial.is_killed
    assert trial.runs == 1
