"""What the tick says to a worker while it works."""

import queue
from collections import deque
from collections.abc import Iterable
from typing import Any

from slack_listener.agent.embedded.wire import Order, Pause, Proposed, Wire
from slack_listener.agent.events import Call, Query
from slack_listener.agent.interface import Note


class Orders:
    def __init__(self, wire: Wire, notes: Iterable[Note]) -> None:
        self.notes = deque(notes)
        self.pause = False
        self._wire = wire
        self._replies: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen(self) -> None:
        for order in self._wire.receive(Order):
            if isinstance(order, Note):
                self.notes.append(order)
            elif isinstance(order, Pause):
                self.pause = True
            else:
                self._replies.put(order.text)

    def query(self, arguments: dict[str, Any]) -> str:
        self._wire.send(Query("slack", arguments))
        return self._replies.get()

    def needs_approval(self, calls: tuple[Call, ...]) -> bool:
        self._wire.send(Proposed(calls))
        return self._replies.get() == "ask"
