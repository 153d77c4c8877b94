"""Telling the tick what a session reads from its server, each thing once."""

from collections.abc import Callable

from msgspec.structs import replace

from slack_listener.agent.events import Completed, Event, McpFailed, Spent, Started, Usage


class Reports:
    def __init__(self, report: Callable[[Event], None], allowance: Usage | None) -> None:
        self._report = report
        self._allowance = allowance
        self._told: set[str] = set()  # It holds the calls that started and the servers that failed.
        self._spent_before: Usage | None = None
        self._spent = Usage()

    @property
    def is_allowance_spent(self) -> bool:
        return bool(self._allowance and self._spent.reaches(self._allowance))

    def tell(self, event: Event) -> None:
        if isinstance(event, Started | McpFailed):
            about = event.call.id if isinstance(event, Started) else event.server
            if about in self._told:
                return
            self._told.add(about)
        self._report(event)

    def tell_of_past(self, event: Event) -> None:
        """It happened before this session, and an earlier one may have shown it."""
        if isinstance(event, Started):
            self._report(replace(event, is_past=True))
        elif not isinstance(event, Completed | McpFailed):
            self._report(event)

    def tell_spending(self, total: Usage) -> None:
        self._report(Spent(total))
        self._spent_before = self._spent_before or total
        self._spent = total.since(self._spent_before)
