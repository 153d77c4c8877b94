"""Which confinement this machine offers. It is found by trying, as versions mislead."""

from functools import cache
from typing import NamedTuple

from slack_listener.agent.interface import Isolation
from slack_listener.agent.sandbox import bubblewrap
from slack_listener.settings import Settings


class Confinement(NamedTuple):
    isolation: Isolation
    obstacle: str = ""  # It says why bubblewrap is not in use although it is wanted.


def probe(settings: Settings) -> Confinement:
    return _best_available() if settings.confinement else Confinement(Isolation.DECLARED)


@cache
def _best_available() -> Confinement:
    obstacle = bubblewrap.obstacle()
    if not obstacle:
        return Confinement(Isolation.SANDBOX)
    # Its binding is installed with the agent's packages, which an idle tick does without.
    from slack_listener.agent.sandbox import landlock

    is_available = landlock.is_available()
    return Confinement(Isolation.LANDLOCK if is_available else Isolation.MISSING, obstacle)
