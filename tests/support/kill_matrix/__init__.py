"""Killing a real process at one boundary of a scenario, and judging what recovery leaves.

A boundary is the moment before or after a store write, a Slack write, a model call, the agent's
command, a push or a call to GitHub. The call is held there from outside until SIGKILL has ended
the tick, or in some scenarios its agent process or sandbox.
"""

from tests.support.kill_matrix.scenarios import GITHUB_STEPS, approval, plain, pull_request
from tests.support.kill_matrix.trial import Boundary, play

__all__ = ["GITHUB_STEPS", "Boundary", "approval", "plain", "play", "pull_request"]
