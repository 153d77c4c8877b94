"""Advancing one thread as far as it can go. Recovery after a crash is this same path."""

from collections.abc import Callable
from dataclasses import dataclass

from slack_listener import logs
from slack_listener.agent.events import Cause
from slack_listener.approvals.watcher import ApprovalWatcher
from slack_listener.backoff import LATER_SECONDS, Backoff
from slack_listener.cards.updater import CardUpdater
from slack_listener.clock import Clock
from slack_listener.delivery.deliverer import Deliverer
from slack_listener.errors import LeaseLost, SetupError, Unavailable
from slack_listener.problems import Problems
from slack_listener.settings import Settings
from slack_listener.shutdown import Shutdown
from slack_listener.threads import turns, wording
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.thread import Cancelling, Edit, Post, Running, Starting, Thread
from slack_listener.turn.admission import Admission
from slack_listener.turn.canceller import Canceller
from slack_listener.turn.endings import Endings
from slack_listener.turn.inbox import Inbox
from slack_listener.turn.places import Places
from slack_listener.turn.reporter import Reporter
from slack_listener.turn.session import TurnSession
from slack_listener.turn.starter import Starter
from slack_listener.turn.toolbox import Toolbox

REACTION_LOOK_SECONDS = 3
FRESH_QUESTION_SECONDS = 300  # For this long, a question's reactions are looked at often.
CARD_WAIT_SECONDS = 15
CARD_LOOK_SECONDS = 0.05
REPORT_LOOK_SECONDS = 1
STALLS_ALLOWED = 30


@dataclass
class Driver:
    leased: LeasedThread
    inbox: Inbox
    verify: Callable[[], None]
    admission: Admission
    approvals: ApprovalWatcher
    starter: Starter
    places: Places
    new_session: Callable[[], TurnSession]
    toolbox: Toolbox
    endings: Endings
    canceller: Canceller
    reporter: Reporter
    deliverer: Deliverer
    cards: CardUpdater
    settings: Settings
    clock: Clock
    shutdown: Shutdown
    problems: Problems

    def __post_init__(self) -> None:
        self._starting = Backoff(self.clock.steady)
        self._busy_at = self.clock.steady()

    def run(self) -> float:
        """Returns the seconds until another look is worthwhile."""
        if self.leased.thread.card_since:
            self.cards.clear_strays(self.leased.thread.card_since)
        self._persist(self._open)
        while self._persist(self._advance) or self._wait():
            pass
        self._persist(self._release)
        thread = self.leased.thread
        is_fresh = thread.approval and self.clock.now() - thread.active_at < FRESH_QUESTION_SECONDS
        return REACTION_LOOK_SECONDS if is_fresh else LATER_SECONDS

    def _persist[T](self, step: Callable[[], T]) -> T:
        return self.inbox.persist(step, Backoff(self.clock.steady))

    def _open(self) -> None:
        self.admission.read_claims()
        if isinstance(self.leased.thread.state, Running):
            self.toolbox.recover()
        # Post the approval's question first: a reply counts as a decision only if it follows that.
        approval = self.leased.thread.approval
        if approval and not approval.ts:
            self.verify()
            self.deliverer.flush()
        self._admit()
        self.approvals.read_reactions()

    def _admit(self) -> None:
        self.admission.read_claims()
        self.approvals.expire(self.clock.now())
        self.admission.admit_new()

    def _advance(self) -> bool:
        """Do the next thing. It returns False when there is nothing more to do for now."""
        self._admit()
        if not self.leased.thread.approval:
            self.verify()
        state = self.leased.thread.state
        if isinstance(state, Running):
            self.endings.crash("its tick died")
            return True
        if isinstance(state, Cancelling) and self.canceller.backoff.is_due:
            self.canceller.cancel(state)
            return True
        self.deliverer.flush(should_yield=lambda: self.inbox.has_claims or self.shutdown.is_overdue)
        self.approvals.reconcile_buttons()
        if self.shutdown.has_begun:
            self.places.leave(self.leased.key)  # The next tick gives the turn its place.
            return self.inbox.has_claims
        return self.inbox.has_claims or self._work()

    def _work(self) -> bool:
        leased = self.leased
        if leased.thread.turn is None and leased.queued():
            self.starter.begin(leased.queued())
            return True
        if not (self._needs_session and self._starting.is_due):
            self.places.leave(leased.key)
            return False
        if self.places.take(leased.key, leased.in_turn()[0]):
            try:
                self._run_session()
            finally:
                self.toolbox.end_calls()
                self.places.leave(leased.key)
                self._busy_at = self.clock.steady()
            return True
        before = leased.thread
        if self.settings.reply_mode != "none" and not leased.in_turn()[0].decision.from_bot:
            leased.apply(turns.tell_of_wait, wording.WAITING)
        return leased.thread is not before

    @property
    def _needs_session(self) -> bool:
        """An approved action waits until Slack shows the approval, as a restore relies on that."""
        thread = self.leased.thread
        approved = thread.verdict.action if thread.verdict and not thread.verdict.refusal else ""
        owed = (each for each in thread.deliveries if isinstance(each, Edit | Post))
        is_unshown = any(approved in each.covers for each in owed)
        return isinstance(thread.state, Starting) and not is_unshown

    def _run_session(self) -> None:
        try:
            self.new_session().run()
            self._starting.reset()
        except LeaseLost:
            raise
        except (Unavailable, SetupError) as fault:
            if isinstance(fault, SetupError):
                self.problems.report(fault)
            self._starting.failed(fault)
            self._stall(fault)
        except Exception as error:
            logs.defect("session_crashed", error, thread=self.leased.key)
            if not isinstance(self.leased.thread.state, Running):
                raise
            self.endings.crash(type(error).__name__)

    def _stall(self, fault: Unavailable | SetupError) -> None:
        leased = self.leased
        if not isinstance(leased.thread.state, Running):
            return
        counts = not (isinstance(fault, Unavailable) and fault.retry_seconds)
        if leased.turn.stalls + counts < STALLS_ALLOWED:
            self._persist(lambda: leased.apply(turns.stall, counts=counts))
        else:
            self.endings.fail(leased.in_turn(), Cause.SETUP, str(fault))

    def _wait(self) -> bool:
        """Stay for a near retry, a report, or the card to close. It returns whether it did."""
        waits = [self.deliverer.wait_seconds()]
        is_retrying = self._needs_session and not self.places.is_waiting(self.leased.key)
        if is_retrying and not (self._starting.is_spent or self.shutdown.has_begun):
            waits.append(self._starting.wait_seconds)
        if isinstance(self.leased.thread.state, Cancelling) and not self.canceller.backoff.is_spent:
            waits.append(self.canceller.backoff.wait_seconds)
        if self.cards.is_busy and self.clock.steady() - self._busy_at < CARD_WAIT_SECONDS:
            waits.append(CARD_LOOK_SECONDS)
        if self.reporter.is_busy:
            waits.append(REPORT_LOOK_SECONDS)
        known = [each for each in waits if each is not None]
        if not known or self.shutdown.is_overdue:
            return False
        if min(known) > CARD_LOOK_SECONDS:
            self._persist(self.leased.save_staged)
        self.inbox.wait(min(*known, 1))
        return True

    def _release(self) -> None:
        """Claims go last, as they are what brings a later tick back to finish up."""
        self.leased.stage(self._tidy)
        self.leased.save_staged()
        thread = self.leased.thread
        if not (thread.deliveries or thread.card_since or isinstance(thread.state, Cancelling)):
            self.leased.release_finished()

    def _tidy(self, thread: Thread) -> Thread:
        now = self.clock.agreed()
        if self.cards.is_clean or now - thread.active_at > self.settings.retention_seconds:
            thread = turns.note_card_closed(thread)
        if self.leased.unfinished():
            return thread
        return turns.forget_old_outcomes(thread, now - self.settings.catch_up_seconds)
