"""Rehearsing scenarios to list their boundaries, then killing at each, many trials at a time."""

import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed

from tests.support.kill_matrix.trial import LEASE_SECONDS, MuteTerminal, play

SIDE_BY_SIDE = 10  # A trial mostly waits.
TRIES = 3
# Only a turn that lasts renews its lease, updates its card and saves its progress. With a quicker
# model, a rehearsal on a busy machine would list those writes, and the trials would not make them.
MODEL_SECONDS = LEASE_SECONDS / 5 + 0.2


class Matrix:
    def __init__(self, folder, host, new_kv, settings):
        self._folder = folder
        self._host = host
        self._new_kv = new_kv
        self._settings = settings

    def run(self, scenarios, choose):
        """Kill at `choose(scenario, boundaries)`. Returns a tally for each scenario's name."""
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
            rehearsals = {pool.submit(self._play, each): each for each in scenarios}
            cases = {each.__name__: [] for each in scenarios}
            for rehearsal in as_completed(rehearsals):
                scenario = rehearsals[rehearsal]
                for boundary in choose(scenario, rehearsal.result().boundaries):
                    cases[scenario.__name__].append(pool.submit(self._kill_at, scenario, boundary))
        return {name: Counter(case.result() for case in each) for name, each in cases.items()}

    def _kill_at(self, scenario, boundary):
        try:
            if any(self._play(scenario, boundary, n).is_killed for n in range(1, TRIES + 1)):
                return "recovered"
        except Exception:
            print(f"FAILED {scenario.__name__}, {boundary}\n{traceback.format_exc()}")
            return "failed"
        print(f"Not reached: {scenario.__name__}, {boundary}")
        return "not reached"

    def _play(self, scenario, boundary=None, attempt=1):
        """Each further attempt is slower, and so makes more of the writes that come on a timer."""
        name = "-".join(map(str, (*(boundary or ["rehearsal"]), attempt))).replace(" ", "-")
        folder = self._folder / scenario.__name__ / name
        try:
            return self._play_in(folder, scenario, boundary, attempt)
        except MuteTerminal:
            print(f"Played again after a mute terminal: {scenario.__name__}, {boundary}")
            return self._play_in(folder / "again", scenario, boundary, attempt)

    def _play_in(self, folder, scenario, boundary, attempt):
        return play(
            scenario,
            folder,
            self._host,
            self._new_kv(),
            boundary,
            model_seconds=MODEL_SECONDS * attempt,
            **self._settings,
        )
