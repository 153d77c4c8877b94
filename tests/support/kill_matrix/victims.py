"""Which process a trial kills."""

from collections.abc import Callable
from typing import NamedTuple

from tests.support.agent_process import kill_agent_process, kill_sandbox, sandboxed_folders
from tests.support.ticks import exit_code

AGENT_STEPS = ("model call", "command")


class Victim(NamedTuple):
    is_at: Callable  # Given the trial and a step: whether it can be killed there.
    kill: Callable  # It is given the trial.
    ends: tuple[str, ...]  # Those of the agent's steps that its death cuts off.


def _kill_tick(trial):
    trial.tick.kill()
    exit_code(trial.tick)


def _kill_sandbox(trial):
    assert kill_sandbox(*trial.work_folders)


def _has_sandbox(trial, step):
    return step in AGENT_STEPS and sandboxed_folders(trial.listener.state_dir)


TICK = Victim(lambda trial, step: True, _kill_tick, AGENT_STEPS)
AGENT_PROCESS = Victim(
    lambda trial, step: step in AGENT_STEPS,
    lambda trial: kill_agent_process(trial.tick),
    AGENT_STEPS,
)
SANDBOX = Victim(_has_sandbox, _kill_sandbox, ("command",))
