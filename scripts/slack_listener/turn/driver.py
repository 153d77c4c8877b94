"""Advancing one thread as far as it can go. Recovery after a crash is this same path."""

import queue
from contextlib import suppress

from slack_listener import logs
from slack_listener.agent.events import Cause, Usage
from slack_listener.approvals import decisions
from slack_listener.backoff import LATER_SECONDS, Patience
from slack_listener.delivery.deliverer import Courier
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack.client import Refused, Throttled
from slack_listener.sources.polling.pace import ACTIVE_SECONDS
from slack_listener.thread_key import ThreadKey
from slack_listener.threads import replies, wording
from slack_listener.threads.leased import Desk, Inbox
from slack_listener.threads.thread import Result, Turn
from slack_listener.turn import endings, limits
from slack_listener.turn.services import Services
from slack_listener.turn.session import TurnSession

REACTION_LOOK_SECONDS = 3
CARD_WAIT_SECONDS = 15
DECORATION_WAIT_SECONDS = 3
STALLS_ALLOWED = 30


def drive(services: Services, key: ThreadKey, inbox: Inbox) -> float | None:
    """Returns the seconds until another look is worthwhile, or None if another tick has it."""
    if (lease := services.ledger.hold(key)) is None:
        return None
    lease.keep_alive()
    try:
        return _Driver(Desk(services, key, lease, inbox)).run()
    finally:
        lease.release()


class _Driver:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._thread = desk.thread
        self._services = desk.services
        self._courier = Courier(desk)
        self._starting = Patience(desk.now)
        self._busy_at = desk.now()

    def run(self) -> float:
        desk, thread = self._desk, self._thread
        if thread.card_since:
            desk.painter.clear_strays(thread.card_since)
        if (approval := decisions.pending(thread)) and not approval.ts:
            self._courier.flush()  # A decision counts only once the question is known to be out.
        desk.read_claims()
        if thread.turn and thread.turn.running:
            endings.count_crash(desk, thread.turn, "its tick died")
        self._read_reactions()
        while self._advance():
            desk.read_claims()
        desk.release_finished()
        is_fresh = decisions.pending(thread) and desk.now() - thread.active_at < ACTIVE_SECONDS
        return REACTION_LOOK_SECONDS if is_fresh else LATER_SECONDS

    def _advance(self) -> bool:
        """Do the next thing. False when there is nothing more to do for now."""
        self._cancel_ended_work()
        self._courier.flush()
        self._reconcile_buttons()
        if not self._services.is_stopping:
            self._begin_turn()
            turn = self._thread.turn
            if turn and not turn.approval and self._starting.is_due:
                self._run_session(turn)
                return True
        return self._wait()

    def _begin_turn(self) -> None:
        desk, thread, rates = self._desk, self._thread, self._services.ledger.rates
        while thread.turn is None and (requests := desk.queued()):
            lead = requests[0]
            is_flood = limits.is_over_hourly_limit(desk, lead)
            if is_flood and lead.decision.from_bot and not rates.is_first_refusal(lead.message):
                # Told once. A reply each time would feed a bot that answers our replies.
                cause = Cause.RATE_LIMIT
                replies.finish(thread, desk.voice, [lead], Result.FAILED, "", desk.now(), cause)
            elif is_flood:
                desk.fail([lead], Cause.RATE_LIMIT)
            elif cap := limits.over_budget(desk, Usage()):
                desk.fail(requests, cap)
            else:
                thread.turn = Turn([each.id for each in requests], desk.now())

    def _run_session(self, turn: Turn) -> None:
        desk = self._desk
        try:
            TurnSession(desk, self._courier, turn).run()
            self._starting.reset()
        except (Unavailable, SetupError) as fault:
            if isinstance(fault, SetupError):
                self._services.report(fault)
            self._starting.failed(fault)
            turn.running = False
            turn.stalls += not isinstance(fault, Throttled)
            if turn.stalls >= STALLS_ALLOWED and self._thread.turn is turn:
                desk.fail(desk.in_turn(), Cause.SETUP, str(fault))
        self._busy_at = desk.now()
        desk.save()

    def _cancel_ended_work(self) -> None:
        """A server would carry on with a turn that was stopped, or that failed on our side."""
        thread = self._thread
        if thread.to_cancel:
            try:
                self._services.backend.cancel(thread.to_cancel)
            except (Unavailable, SetupError) as error:
                logs.warning("not_cancelled", thread=thread.key, error=error)
            thread.to_cancel = None

    def _read_reactions(self) -> None:
        if (approval := decisions.pending(self._thread)) and approval.ts:
            with suppress(Refused, Unavailable):
                found = self._services.slack.poster.reactions(self._desk.key.channel, approval.ts)
                decisions.decide_by_reactions(self._thread, found)

    def _reconcile_buttons(self) -> None:
        """A button is shown only while this tick can receive its click."""
        approval, wanted = decisions.pending(self._thread), self._services.buttons_work
        if not (approval and approval.ts and approval.deciders) or approval.has_buttons == wanted:
            return
        approval.has_buttons = True  # Noted first, so that they are removed even after a crash.
        self._desk.save()
        with suppress(Refused, Unavailable):
            self._services.slack.poster.edit(
                self._desk.key.channel,
                approval.ts,
                wording.question(approval),
                buttons_for=approval.action if wanted else "",
            )
            approval.has_buttons = wanted

    def _wait(self) -> bool:
        """Stay for a retry that is near, or for the card to close."""
        desk, courier, turn = self._desk, self._courier, self._thread.turn
        waits = []
        is_worth_it = courier.owes_words or courier.patience.wait_seconds < DECORATION_WAIT_SECONDS
        if self._thread.deliveries and is_worth_it and not courier.patience.is_spent:
            waits.append(courier.patience.wait_seconds)
        gives_up = self._starting.is_spent or self._services.is_stopping
        if turn and not turn.approval and not gives_up:
            waits.append(self._starting.wait_seconds)
        if desk.painter.is_busy and desk.now() - self._busy_at < CARD_WAIT_SECONDS:
            waits.append(0.1)
        if not waits or self._services.is_out_of_time:
            return False
        with suppress(queue.Empty):
            desk.inbox.get(timeout=min(*waits, 1))
        return True
