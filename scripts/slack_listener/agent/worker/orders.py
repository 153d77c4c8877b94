"""What the tick says to a worker while it works."""

import queue
from collections import deque
from collections.abc import Iterable
from typing import Any

from slack_listener.agent.interface import Note
from slack_listener.agent.wire import Order, Pause, Wire
from slack_listener.rules.events import Query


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
        self._wire.send(Query(arguments))
        return self._replies.get()
