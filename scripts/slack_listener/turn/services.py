"""What all of a tick's threads share."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from slack_listener import logs
from slack_listener.agent.interface import Backend
from slack_listener.cards.updater import Easel
from slack_listener.clock import Clock
from slack_listener.redaction import Mask
from slack_listener.settings import Settings
from slack_listener.slack.workspace import Workspace
from slack_listener.threads.ledger import Ledger
from slack_listener.turn.slots import Slots


@dataclass
class Services:
    settings: Settings
    clock: Clock
    mask: Mask
    ledger: Ledger
    slack: Workspace
    backend: Backend
    model_variables: Callable[[], Mapping[str, str]]
    problems: list[str] = field(default_factory=list)
    is_healthy: bool = True  # Nothing has gone wrong since the last heartbeat was due.
    heartbeat_at: float = 0.0
    buttons_work: bool = False  # Whether a click would reach this tick.
    turn_at: float = 0.0  # When a turn last ran.
    gone_by: float | None = None  # Once set, turns pause, and are cut off at this `time.time()`.

    def __post_init__(self) -> None:
        self.slots = Slots(self.settings.max_parallel)
        self.easel = Easel(self.slack, self.clock)

    @property
    def is_stopping(self) -> bool:
        return self.gone_by is not None

    @property
    def is_out_of_time(self) -> bool:
        return self.gone_by is not None and time.time() > self.gone_by

    def report(self, problem: object) -> None:
        """Something that the operator must mend. The tick carries on, and then exits non-zero."""
        self.is_healthy = False
        if (text := self.mask(str(problem))) not in self.problems:
            self.problems.append(text)
            logs.warning("needs_operator", problem=text)
