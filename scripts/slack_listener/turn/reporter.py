"""Answering the commands that take time, without holding up the thread.

Such a command stays unfinished until its answer is saved. So after a crash, the next holder
simply makes the report again.
"""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from slack_listener import background, logs
from slack_listener.agent.interface import Backend
from slack_listener.backoff import Backoff
from slack_listener.clock import Clock
from slack_listener.commands.command import Report, Resources
from slack_listener.commands.table import COMMANDS
from slack_listener.delivery.outbox import Outbox
from slack_listener.delivery.style import ReplyStyle
from slack_listener.errors import Unavailable
from slack_listener.redaction import Mask
from slack_listener.settings import Settings
from slack_listener.slack.workspace import Workspace
from slack_listener.threads import turns
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Result

CRASHED = "That failed with an internal error."


@dataclass
class Reporter:
    leased: LeasedThread
    ledger: Ledger
    slack: Workspace
    backend: Backend
    outbox: Outbox
    style: ReplyStyle
    settings: Settings
    mask: Mask
    clock: Clock
    wake: Callable[[], None]

    def __post_init__(self) -> None:
        self._under_way: dict[str, Future[str]] = {}
        self._faults = Backoff(self.clock.steady)

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting()) and not self._faults.is_spent

    def advance(self) -> None:
        """Save each report that is ready, and start the next. They are made one at a time."""
        for request, report in self._waiting():
            if request.id not in self._under_way and self._faults.is_due:
                self._start(request, report)
            made = self._under_way.get(request.id)
            if made is None or not made.done():
                return
            fault = made.exception()
            if isinstance(fault, Unavailable):
                self._faults.failed(fault)
            else:
                self._faults.reset()
                self._answer(request, made)
            del self._under_way[request.id]

    def _waiting(self) -> list[tuple[Request, Callable[[Resources], Report]]]:
        unadmitted = self.leased.unadmitted()
        return [
            (request, command.report)
            for request in self.leased.unfinished()
            for command in [COMMANDS.get(request.decision.command or "")]
            if command and command.report and request not in unadmitted
        ]

    def _start(self, request: Request, report: Callable[[Resources], Report]) -> None:
        resources = Resources(
            request, self.leased.thread, self.settings, self.ledger, self.slack, self.backend,
            self.mask, self.clock.now(),
        )  # fmt: skip

        def make() -> str:
            text, files = report(resources)
            self.outbox.keep(request.id, files)
            return text

        self._under_way[request.id] = future = background.start_awaited("report", make)
        future.add_done_callback(lambda _: self.wake())

    def _answer(self, request: Request, made: Future[str]) -> None:
        error = made.exception()
        if isinstance(error, Exception):
            logs.defect("report_crashed", error, thread=self.leased.key)
        text = CRASHED if error else self.style.quote(made.result())
        owed = [*self.style.answer([request], Result.OBEYED, text), *self.outbox.gather(request.id)]
        self.leased.apply(turns.finish, [request], Result.OBEYED, owed, self.clock.now())
        logs.info("reported", thread=self.leased.key, request=request.id)
