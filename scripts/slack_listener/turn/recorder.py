"""Putting what the agent does into the audit record, and what it costs into the spending."""

from collections.abc import Callable

from slack_listener.agent import events
from slack_listener.audit import wording
from slack_listener.audit.entry import Kind
from slack_listener.threads.leased import LeasedThread
from slack_listener.turn.limits import Limits


class Recorder:
    """It serves the thread's present turn, and credits everything to whoever began that."""

    def __init__(
        self,
        leased: LeasedThread,
        limits: Limits,
        mask: Callable[[str], str],
        model_name: Callable[[], str],
    ) -> None:
        self._leased = leased
        self._limits = limits
        self._mask = mask
        self._model_name = model_name
        self._lead = leased.in_turn()[0]

    def record(self, event: events.Event) -> None:
        """It is stored with the thread's next save. Recording an event again adds nothing."""
        leased, author = self._leased, self._lead.message.author
        match event:
            case events.Started(call):
                leased.stage_entry(author, Kind.ACTION, wording.action(call, self._mask), call.id)
            case events.HostTried(host, is_allowed):
                kind = Kind.HOST_REACHED if is_allowed else Kind.HOST_REFUSED
                leased.stage_entry(author, kind, host, once=f"{self._lead.id}:{host}")
            case events.Spent(total) if leased.thread.turn:
                self._limits.charge(total, author, self._model_name())
