"""SIGKILL at the boundaries of each scenario. KILL_MATRIX=all tries each; a number is a seed.

KILL_SCENARIOS, such as "plain upload", plays only those.
"""

import os
import random
from collections import Counter

import pytest

from tests.support.kill_matrix import Boundary, play, scenarios
from tests.support.kill_matrix.matrix import Matrix

CHOICE = os.environ.get("KILL_MATRIX", "1")
NAMED = os.environ.get("KILL_SCENARIOS", "").split()
SAMPLE = 2  # Boundaries of each scenario, of each kind.
ON_SERVER = pytest.param("server", marks=pytest.mark.xdist_group("runner"))
ANYWHERE = (scenarios.plain, scenarios.follow_up, scenarios.approval, scenarios.upload)
# These concern the tick and its store, or processes that an agent-server keeps to itself.
EMBEDDED = (
    *(scenarios.one_off, scenarios.recurring),
    *(scenarios.agent_killed, scenarios.sandbox_killed),
    *(scenarios.after_restore, scenarios.then_restore),
)


@pytest.mark.timeout(0 if CHOICE == "all" else 600)
@pytest.mark.parametrize("kind", ["sqlite", "runner", ON_SERVER])
def test_kill_at_a_boundary_leaves_one_answer_and_nothing_else(kind, request, host, tmp_path):
    """The runner's KV store takes SQLite's place, or an agent-server the embedded agent's."""
    runner = None if kind == "sqlite" else request.getfixturevalue("runner")
    new_kv = runner.new_kv if kind == "runner" else lambda: None
    settings = runner.as_backend if kind == "server" else {}
    playable = ANYWHERE if kind == "server" else (*EMBEDDED, *ANYWHERE)
    played = [each for each in playable if not NAMED or each.__name__ in NAMED]

    def choose(scenario, boundaries):
        chooser = random.Random(f"{CHOICE} {kind} {scenario.__name__}")
        return boundaries if CHOICE == "all" else chooser.sample(boundaries, SAMPLE)

    tallies = Matrix(tmp_path, host, new_kv, settings).run(played, choose)

    for name, tally in tallies.items():
        print(kind, name, dict(tally))
    results = sum(tallies.values(), Counter())
    assert results["failed"] == 0
    assert results["recovered"] >= 0.75 * results.total() > 0


def test_approval_counts_though_the_tick_that_asked_died_before_noting_its_post(host, tmp_path):
    after_the_question = Boundary("after", "chat.postMessage")
    trial = play(scenarios.approval, tmp_path / "trial", host, None, after_the_question)
    assert trial.is_killed
    assert trial.runs == 1
