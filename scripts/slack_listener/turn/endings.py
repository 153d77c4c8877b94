"""What becomes of a turn when one of its sessions ends."""

from collections.abc import Sequence

from slack_listener import logs
from slack_listener.agent import events, failures, pending
from slack_listener.agent.events import Call, Cause, Ending
from slack_listener.agent.interface import Backend
from slack_listener.approvals import decisions, question
from slack_listener.cards.card import SO_FAR
from slack_listener.clock import Clock
from slack_listener.delivery.outbox import Outbox
from slack_listener.delivery.style import ReplyStyle
from slack_listener.problems import Problems
from slack_listener.settings import Settings
from slack_listener.threads import turns, wording, wordless
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Result, Running, Thread
from slack_listener.times import HOUR_SECONDS

CRASHES_ALLOWED = 3


class Endings:
    """Each ending is one saved change, so a method can be called again after a fault."""

    def __init__(
        self,
        leased: LeasedThread,
        ledger: Ledger,
        backend: Backend,
        outbox: Outbox,
        style: ReplyStyle,
        settings: Settings,
        clock: Clock,
        problems: Problems,
    ) -> None:
        self._leased = leased
        self._ledger = ledger
        self._backend = backend
        self._outbox = outbox
        self._style = style
        self._settings = settings
        self._clock = clock
        self._problems = problems

    def conclude(self, ending: Ending, over_budget: Cause | None) -> str:
        """Record the ending, and return the word for it that the card shows."""
        leased = self._leased
        if not isinstance(leased.thread.state, Running):
            return "Stopped"
        match ending:
            case events.Answered(text):
                self._answer(text)
                return "Done"
            case events.Failed(cause, detail):
                self.fail(leased.in_turn(), cause, detail)
                return "Failed"
            case events.Died(detail, unreadable):
                self.crash(detail, is_unreadable=unreadable)
                return "Interrupted"
            case events.Waiting(calls) if not over_budget:
                self._ask(calls)
                return SO_FAR
            case events.Waiting(calls) if over_budget:
                declined = turns.decline(
                    leased.thread, pending.action_id(calls), pending.OUT_OF_BUDGET
                )
                self._fail(declined, leased.in_turn(), over_budget)
            case _ if over_budget:
                self.fail(leased.in_turn(), over_budget)
            case _:
                leased.apply(turns.pause)
                logs.info("turn_paused", thread=leased.key)
                return SO_FAR
        return "Out of budget"

    def crash(self, detail: str, *, is_unreadable: bool = False) -> None:
        leased = self._leased
        crashes = leased.turn.crashes + 1
        logs.warning("turn_crashed", thread=leased.key, crashes=crashes, detail=detail)
        if crashes < CRASHES_ALLOWED:
            leased.apply(turns.crash, is_unreadable=is_unreadable)
        else:
            self._fail(turns.crash(leased.thread), leased.in_turn(), Cause.CRASHED)

    def fail(self, requests: Sequence[Request], cause: Cause, detail: str = "") -> None:
        self._fail(self._leased.thread, requests, cause, detail)

    def _fail(
        self, thread: Thread, requests: Sequence[Request], cause: Cause, detail: str = ""
    ) -> None:
        now = self._clock.now()
        self._ledger.note_failure(thread.key, now)
        notice = self._style.answer(requests, Result.FAILED, failures.NOTICES[cause])
        self._leased.apply(lambda _: turns.fail(thread, requests, cause, notice, now))
        logs.warning("turn_failed", thread=thread.key, cause=cause, detail=detail)
        if cause in failures.NEEDS_OPERATOR:
            self._problems.report(f"A turn failed ({cause}). {failures.REMEDIES[cause]}")

    def _answer(self, answer: str) -> None:
        leased, conversation = self._leased, self._leased.thread.conversation
        assert conversation
        thread = turns.release_unheard(leased.thread)
        turn = turns.turn_of(thread)
        lead, requests = turn.requests[0], [leased.claim(each) for each in turn.requests]
        self._backend.collect(leased.key, conversation, self._outbox.place_for(lead))
        files, style, now = self._outbox.gather(lead), self._style, self._clock.now()
        if style.can_mark and not files and wordless.is_fitting(answer, thread, requests):
            finished = wordless.finish(
                thread, requests, style.marks(requests, Result.ANSWERED), now
            )
        else:
            text, whole = self._outbox.shorten(lead, wordless.in_words(answer))
            link = self._backend.link(conversation)
            warning = wording.INTERRUPTED if turn.interrupted else ""
            parts = filter(None, (warning, text, link and f"[Open the conversation]({link})"))
            owed = [*style.answer(requests, Result.ANSWERED, "\n\n".join(parts)), *whole, *files]
            finished = turns.finish(thread, requests, Result.ANSWERED, owed, now)
        leased.apply(lambda _: finished)
        logs.info("answered", thread=leased.key, request=lead, usd=turn.usage.usd)

    def _ask(self, calls: Sequence[Call]) -> None:
        leased, requests, now = self._leased, self._leased.in_turn(), self._clock.now()
        if leased.queued() or any(each.id not in leased.turn.heard for each in requests[1:]):
            leased.apply(turns.decline, pending.action_id(calls), pending.SUPERSEDED)
            return
        deciders = decisions.deciders(requests, self._settings.approvers)
        expires_at = now + self._settings.approval_hours * HOUR_SECONDS
        leased.apply(question.ask, calls, deciders, self._style, now, expires_at)
        logs.info("approval_asked", thread=leased.key, request=requests[0].id)
