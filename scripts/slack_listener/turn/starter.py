"""Making a turn of a thread's queued requests, or refusing them."""

from collections.abc import Callable, Sequence

from slack_listener.agent.events import Cause
from slack_listener.clock import Clock
from slack_listener.delivery.style import ReplyStyle
from slack_listener.threads import turns
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Reaction, Result
from slack_listener.turn.endings import Endings
from slack_listener.turn.limits import Limits


class Starter:
    def __init__(
        self,
        leased: LeasedThread,
        limits: Limits,
        endings: Endings,
        style: ReplyStyle,
        clock: Clock,
        acknowledge: Callable[[Sequence[Request]], None],
    ) -> None:
        self._leased = leased
        self._limits = limits
        self._endings = endings
        self._style = style
        self._clock = clock
        self._acknowledge = acknowledge

    def begin(self, requests: Sequence[Request]) -> None:
        if not self._limits.take_hourly_turn(requests[0]):
            self._refuse_flood(requests[0])
            return
        cap = self._limits.over_budget()
        if cap:
            self._endings.fail(requests, cap)
            return
        self._leased.stage(turns.begin, requests, self._clock.now())
        self._acknowledge(requests)

    def _refuse_flood(self, request: Request) -> None:
        """Each asker is told once, as a reply each time would feed a bot that answers replies."""
        can_mark = self._style.can_mark
        if self._limits.note_refusal(request) or not (can_mark or request.decision.from_bot):
            self._endings.fail([request], Cause.RATE_LIMIT)
            return
        mark = [Reaction(request.message.ts, self._style.fail, add=True)] if can_mark else []
        self._leased.apply(
            turns.finish, [request], Result.FAILED, mark, self._clock.now(), Cause.RATE_LIMIT
        )
