"""A session's link to its tick. Every wait goes through it, so that hanging up ends any wait."""

import queue
from collections import deque
from collections.abc import Iterable
from concurrent import futures
from typing import Any

from slack_listener.agent.embedded import wire
from slack_listener.agent.embedded.wire import Wire
from slack_listener.agent.events import Call, Ending, Paused, Query, Started
from slack_listener.agent.interface import Note


class SessionEnded(BaseException):
    """This is not an Exception, because the SDK would catch one and carry on."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Link:
    def __init__(self, connection: Wire, notes: Iterable[Note]) -> None:
        self.notes = deque(notes)
        self.wants_pause = False
        self.closed: futures.Future[None] = futures.Future()
        self.report = connection.send
        self.cut = connection.cut
        self._wire = connection
        self._replies: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen(self) -> None:
        try:
            for order in self._wire.receive(wire.Order):
                if isinstance(order, Note):
                    self.notes.append(order)
                elif isinstance(order, wire.Pause):
                    self.wants_pause = True
                else:
                    self._replies.put(order.text)
        finally:
            self.closed.set_result(None)
            self._replies.put("")

    def check(self) -> None:
        if self.closed.done():
            raise SessionEnded(Paused())

    def sleep(self, seconds: float) -> None:
        futures.wait([self.closed], seconds)
        self.check()

    def wait[T](self, work: futures.Future[T]) -> T:
        either: list[futures.Future[Any]] = [work, self.closed]
        futures.wait(either, return_when=futures.FIRST_COMPLETED)
        self.check()
        return work.result()

    def query(self, tool: str, arguments: dict[str, Any]) -> str:
        return self._ask(Query(tool, arguments))

    def announce(self, call: Call, *, is_held: bool) -> None:
        if is_held:
            self._ask(Started(call, is_held=True))
        else:
            self.report(Started(call))

    def needs_approval(self, calls: tuple[Call, ...]) -> bool:
        return self._ask(wire.Proposed(calls)) != wire.RUN

    def _ask(self, question: Query | Started | wire.Proposed) -> str:
        self.check()
        self.report(question)
        reply = self._replies.get()
        self.check()
        return reply
