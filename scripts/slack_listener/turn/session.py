"""One stretch of a turn: from starting the agent until it answers, asks or is ended."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from slack_listener import logs
from slack_listener.agent import events, pending
from slack_listener.agent.events import Call, Cause, Ending, Event
from slack_listener.agent.interface import Backend, Session
from slack_listener.backoff import Backoff
from slack_listener.cards import card, titles
from slack_listener.cards.updater import CardMessage
from slack_listener.clock import Clock
from slack_listener.delivery.deliverer import Deliverer
from slack_listener.errors import LeaseLost, SetupError, Unavailable
from slack_listener.notes.feed import NoteFeed
from slack_listener.problems import Problems
from slack_listener.settings import Settings
from slack_listener.shutdown import Shutdown
from slack_listener.threads import turns, wording
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Cancelling, Running, Turn
from slack_listener.turn import mishaps
from slack_listener.turn.admission import Admission
from slack_listener.turn.endings import Endings
from slack_listener.turn.inbox import Inbox
from slack_listener.turn.job_builder import JobBuilder
from slack_listener.turn.limits import Limits
from slack_listener.turn.policy import policy_for
from slack_listener.turn.recorder import Recorder
from slack_listener.turn.toolbox import Toolbox

STARTING_LOOK_SECONDS = 0.02
WORKING_LOOK_SECONDS = 0.2
UNSAVED_SECONDS = 0.5  # A turn that is quicker than this saves its progress only with its answer.


@dataclass
class TurnSession:
    """It runs once. An event or a reply is let go of only when its effect has been saved."""

    leased: LeasedThread
    backend: Backend
    inbox: Inbox
    admission: Admission
    deliverer: Deliverer
    new_feed: Callable[[], NoteFeed]
    jobs: JobBuilder
    toolbox: Toolbox
    limits: Limits
    new_recorder: Callable[[], Recorder]
    endings: Endings
    settings: Settings
    clock: Clock
    shutdown: Shutdown
    problems: Problems
    open_card: Callable[[Request, Turn], CardMessage] | None
    acknowledge: Callable[[Sequence[Request]], None]

    def __post_init__(self) -> None:
        self._card = CardMessage(None, card.carry_on(self.leased.turn))
        self._events: deque[Event] = deque()
        self._event_faults = Backoff(self.clock.steady)
        self._thread_faults = Backoff(self.clock.steady)
        self._over_budget: Cause | None = None
        self._feed = self.new_feed()
        self._recorder = self.new_recorder()
        self._turn_before = self._last_turn = self.leased.turn
        self._opened_at = self.clock.steady()
        self._started_at: float | None = None

    def run(self) -> None:
        """Raises Unavailable if the agent could not be started, or its ending not be saved."""
        word = "Interrupted"
        try:
            self._open()
            ending = self._work()
            word = self.inbox.persist(lambda: self._conclude(ending), Backoff(self.clock.steady))
        finally:
            shown, state = self._card.card, self.leased.thread.state
            goes_on = not (state is None or isinstance(state, Cancelling))
            effort = wording.effort(shown.steps, self._worked_seconds, self._last_turn.usage)
            title = f"{card.SO_FAR if goes_on else word} · {effort}"
            self._card.card = card.end(shown, title, goes_on=goes_on)

    @property
    def _is_running(self) -> bool:
        """Only `!stop`, or the deletion of its requests, changes the turn's state under it."""
        return isinstance(self.leased.thread.state, Running)

    @property
    def _worked_seconds(self) -> float:
        here = 0 if self._started_at is None else self.clock.steady() - self._started_at
        return self._turn_before.worked_seconds + here

    def _open(self) -> None:
        leased = self.leased
        leased.stage(turns.open_session, self.clock.now(), shows_card=self.open_card is not None)
        self.backend.warm()
        conversation = leased.thread.conversation
        if not (conversation and self.backend.remembers(leased.key, conversation)):
            leased.stage(turns.replace_conversation, self.backend.new_conversation())
        leased.save_staged()
        if self.open_card:
            self._card = self.open_card(leased.in_turn()[0], leased.turn)

    def _work(self) -> Ending:
        leased = self.leased
        notes = self._feed.opening()
        ending = self._wait_for_backend()
        if not ending and self._feed.is_outdated:
            notes = self._feed.opening()
            ending = self._wait_for_backend()
        if ending:
            return ending
        joining = leased.queued()
        notes += self._feed.further(joining)
        # A claim holds its own message, so only what was told of other messages must be saved now.
        is_alone = not (joining or any(each.message.is_reply for each in leased.in_turn()))
        keep = leased.stage if is_alone else leased.apply
        keep(lambda thread: self._feed.record(turns.start_agent(thread, joining)))
        self.acknowledge(joining)
        notes += self._feed.corrections()
        policy = policy_for(leased, self.settings, self.backend.isolation(), self.toolbox)
        job = self.jobs.build(notes, self.toolbox.specs, self.limits.allowance())
        session = self.backend.start(replace(job, holds_actions=True), policy, self._receive)
        self._started_at = self.clock.steady()
        logs.info("agent_started", thread=leased.key, request=job.lead)
        try:
            return self._follow(session)
        finally:
            session.close()
            self._record_last_events()

    def _wait_for_backend(self) -> Ending | None:
        while self._is_running and not self.shutdown.has_begun:
            try:
                if self.backend.is_ready():
                    return None
            except SetupError as problem:
                self.problems.report(problem)
                return events.Failed(Cause.SETUP)
            self.inbox.wait(STARTING_LOOK_SECONDS)
            self._attend(None)
        return events.Paused()

    def _follow(self, session: Session) -> Ending:
        is_handing_over = False
        while self._is_running:
            ending = self._absorb_events(session)
            if ending:
                return ending
            if self._worked_seconds > self.settings.timeout_minutes * 60:
                return events.Failed(Cause.TIMEOUT)
            if self.shutdown.is_overdue:
                break
            if self.shutdown.has_begun and not is_handing_over:
                is_handing_over = True
                session.hand_over()
            self.inbox.wait(WORKING_LOOK_SECONDS)
            self._attend(session)
        return events.Paused()

    def _attend(self, session: Session | None) -> None:
        """See to the thread's new claims and deliveries while the agent works."""
        leased = self.leased
        if not leased.lease.is_live:
            raise LeaseLost(str(leased.key))
        if not self._thread_faults.is_due:
            return
        try:
            self.admission.read_claims()
            if leased.unadmitted():
                self._note_effort(self._card.card)  # `!status` shows it.
                self.admission.admit_new()
            if self._is_running:  # Otherwise the agent is to be stopped before anything else.
                self.deliverer.flush()
                if session:
                    self._steer(session)
            if self.clock.steady() - self._opened_at > UNSAVED_SECONDS:
                leased.save_staged()
            self._thread_faults.reset()
        except Unavailable as fault:
            self._thread_faults.failed(fault)

    def _steer(self, session: Session) -> None:
        for correction in self._feed.corrections():
            session.say(correction)
        joining = self.leased.queued()
        if joining:
            notes = self._feed.further(joining)
            self.leased.apply(lambda thread: self._feed.record(turns.join(thread, joining)))
            self.acknowledge(joining)
            for note in notes:
                session.say(note)

    def _receive(self, event: Event) -> None:
        self._events.append(event)
        self.inbox.wake()

    def _absorb_events(self, session: Session) -> Ending | None:
        while self._events and self._event_faults.is_due:
            event = self._events[0]
            if isinstance(event, Ending):
                return event
            is_past = isinstance(event, events.Started) and event.is_past
            shown = self._card.card
            advanced = shown if is_past else card.advance(shown, event, self._title)
            try:
                self._record(event)
                if isinstance(event, events.Started | events.Completed):
                    self._note_effort(advanced)
                self._absorb(event, session)
            except Unavailable as fault:
                self._event_faults.failed(fault)
            else:
                self._event_faults.reset()
                self._events.popleft()
                self._card.card = advanced
        return None

    def _absorb(self, event: Event, session: Session) -> None:
        match event:
            case events.Heard(request):
                self._feed.hear(request)
            case events.Started():
                # The action goes on record, and a successor must know that the agent has acted.
                self.leased.save_staged()
                if event.is_held:
                    session.reply("")
            case events.Interrupted():
                self.leased.apply(turns.note_interruption)
            case events.Spent():
                self._check_budget(session)
            case events.Query():
                self.toolbox.serve(event, session.reply)
            case events.LimitReached() | events.SetUpFailed() | events.McpFailed():
                posts = self.settings.reply_mode != "none"
                mishaps.tell(self.leased, event, self.problems.mask, posts=posts)

    def _record(self, event: Event) -> None:
        self._recorder.record(event)
        self._last_turn = self.leased.thread.turn or self._last_turn

    def _record_last_events(self) -> None:
        """A session that is cut short leaves events unread. An action that was held never ran."""
        while self._events:
            event = self._events.popleft()
            if not (isinstance(event, events.Started) and event.is_held):
                self._record(event)

    def _check_budget(self, session: Session) -> None:
        if not self._over_budget:
            self._over_budget = self.limits.over_budget()
            if self._over_budget:
                session.pause()

    def _title(self, call: Call) -> titles.Title:
        assert self.leased.thread.conversation
        work_folder = self.backend.work_folder(self.leased.key, self.leased.thread.conversation)
        return titles.title_of(call, work_folder, self.problems.mask, self.toolbox.title(call))

    def _note_effort(self, shown: card.Card) -> None:
        if self.leased.thread.turn:
            last_tasks = shown.tasks[-card.CARRIED_TASKS :]
            self.leased.stage(turns.note_effort, shown.steps, last_tasks, self._worked_seconds)

    def _conclude(self, ending: Ending) -> str:
        self._note_effort(self._card.card)
        is_superseded = self._is_running and self._feed.has_unheard_correction
        if isinstance(ending, events.Waiting) and is_superseded and not self._over_budget:
            self.leased.apply(turns.decline, pending.action_id(ending.calls), pending.SUPERSEDED)
            return card.SO_FAR
        return self.endings.conclude(ending, self._over_budget)
