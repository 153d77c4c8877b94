"""Places for running turns, given out in the order in which they were first asked for."""

import threading

from slack_listener.thread_key import ThreadKey


class Slots:
    def __init__(self, count: int) -> None:
        self._count = count
        self.line: list[ThreadKey] = []
        self._lock = threading.Lock()

    def take(self, who: ThreadKey) -> bool:
        with self._lock:
            if who not in self.line:
                self.line.append(who)
            return self.line.index(who) < self._count

    def leave(self, who: ThreadKey) -> None:
        with self._lock:
            self.line = [each for each in self.line if each != who]

    @property
    def in_demand(self) -> bool:
        return bool(self.line)
