"""Answering the commands that take time, without holding up the thread.

Such a command stays unfinished until its answer is saved. So after a crash, the next holder
simply makes the report again.
"""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from slack_listener import background, logs
from slack_listener.agent.checkout.repositories import repositories_of
from slack_listener.agent.interface import Backend
from slack_listener.clock import Clock
from slack_listener.commands.command import Checkouts, Report
from slack_listener.commands.table import COMMANDS
from slack_listener.delivery.outbox import Outbox
from slack_listener.delivery.style import ReplyStyle
from slack_listener.settings import Settings
from slack_listener.threads import turns
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Result

CRASHED = "That failed with an internal error."


@dataclass
class Reporter:
    leased: LeasedThread
    backend: Backend
    outbox: Outbox
    style: ReplyStyle
    settings: Settings
    clock: Clock
    wake: Callable[[], None]

    def __post_init__(self) -> None:
        self._under_way: dict[str, Future[str]] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting())

    def advance(self) -> None:
        """Save each report that is ready, and start the next. They are made one at a time."""
        for request, report in self._waiting():
            if request.id not in self._under_way:
                self._start(request, report)
            if not self._under_way[request.id].done():
                return
            self._answer(request, self._under_way[request.id])
            del self._under_way[request.id]

    def _waiting(self) -> list[tuple[Request, Callable[[Checkouts], Report]]]:
        unadmitted = self.leased.unadmitted()
        return [
            (request, command.report)
            for request in self.leased.unfinished()
            for command in [COMMANDS.get(request.decision.command or "")]
            if command and command.report and request not in unadmitted
        ]

    def _start(self, request: Request, report: Callable[[Checkouts], Report]) -> None:
        key, conversation = self.leased.key, self.leased.thread.conversation
        limit_bytes = self.settings.file_limit_bytes
        diff = None
        if conversation:
            diff = partial(self.backend.diff, key, conversation, limit_bytes=limit_bytes)

        def make() -> str:
            text, files = report(Checkouts(repositories_of(self.settings), diff))
            self.outbox.keep(request.id, files)
            return text

        self._under_way[request.id] = future = background.start("report", make)
        future.add_done_callback(lambda _: self.wake())

    def _answer(self, request: Request, made: Future[str]) -> None:
        text = CRASHED if made.exception() else self.style.quote(made.result())
        owed = [*self.style.answer([request], Result.OBEYED, text), *self.outbox.gather(request.id)]
        self.leased.apply(turns.finish, [request], Result.OBEYED, owed, self.clock.now())
        logs.info("reported", thread=self.leased.key, request=request.id)
