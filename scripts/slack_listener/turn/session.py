"""One stretch of a turn: from starting the agent until it answers, asks or is ended."""

import queue
import threading
import time
from collections import deque
from contextlib import suppress

from slack_listener import logs
from slack_listener.agent import events
from slack_listener.agent.events import Cause, Ending, Event, Usage
from slack_listener.agent.interface import Note, Session
from slack_listener.approvals import risk
from slack_listener.backoff import Patience
from slack_listener.cards import card
from slack_listener.cards.updater import Canvas
from slack_listener.delivery.deliverer import Courier
from slack_listener.errors import LeaseLost, SetupError, Unavailable
from slack_listener.threads import wording
from slack_listener.threads.leased import Desk, Knock
from slack_listener.threads.thread import Turn, request_time
from slack_listener.tools.history import access
from slack_listener.tools.history.reader import History
from slack_listener.turn import endings, limits
from slack_listener.turn.job_builder import Briefing

BEAT_SECONDS = 0.02  # While waiting to start.


class TurnSession:
    def __init__(self, desk: Desk, courier: Courier, turn: Turn) -> None:
        self._desk = desk
        self._courier = courier
        self._turn = turn
        self._services = desk.services
        self._briefing = Briefing(desk, turn)
        self._canvas = Canvas(None, card.Card())
        self._over_budget: Cause | None = None
        self._has_mail = False
        self._steering = Patience(desk.now)
        self._events: deque[Event] = deque()

    def run(self) -> None:
        """Raises Unavailable if a passing fault kept the agent from starting."""
        slots, label = self._services.slots, "Interrupted"
        try:
            self._services.backend.warm()
            while self._is_wanted and not slots.take(self._desk.key):
                self._next_event(BEAT_SECONDS)
            if self._is_wanted:
                label = self._work()
        finally:
            slots.leave(self._desk.key)
            turn = self._turn
            effort = wording.effort(turn.steps, turn.worked_seconds, turn.usage)
            self._canvas.card = card.end(self._canvas.card, f"{label} · {effort}")

    @property
    def _is_wanted(self) -> bool:
        return self._desk.thread.turn is self._turn and not self._services.is_stopping

    def _work(self) -> str:
        desk, turn, backend = self._desk, self._turn, self._services.backend
        self._begin()
        notes = self._notes_for_new_requests(resuming=True)
        ending = self._wait_for_backend()
        if ending is None:
            notes += self._notes_for_new_requests()
            turn.sessions += 1
            desk.save()
            policy = risk.policy_for(desk.settings.approval, backend.isolation())
            session = backend.start(self._briefing.job(notes), policy, self._receive)
            logs.info("agent_started", thread=desk.key, request=turn.requests[0])
            turn.stalls, started = 0, time.monotonic()
            try:
                ending = self._follow(session, started)
            finally:
                session.close()
                self._services.turn_at = desk.now()
                turn.worked_seconds += time.monotonic() - started
        return endings.conclude(desk, turn, ending, self._over_budget)

    def _wait_for_backend(self) -> Ending | None:
        try:
            while self._is_wanted and not self._services.backend.is_ready():
                self._next_event(BEAT_SECONDS)
        except SetupError as problem:
            self._services.report(problem)
            return events.Failed(Cause.SETUP)
        return None if self._is_wanted else events.Paused()

    def _begin(self) -> None:
        desk, lead = self._desk, self._desk.in_turn()[0]
        shows_card = desk.voice.posts and desk.settings.progress != "off"
        self._turn.running = True
        if shows_card:
            desk.thread.card_since = desk.thread.card_since or desk.now()
        desk.save()
        if shows_card:
            streams = desk.settings.progress == "cards" and not lead.decision.from_bot
            team = lead.message.team or self._services.slack.directory.me.team
            self._canvas = desk.painter.begin((lead.message.user, team) if streams else None)
        self._briefing.open_conversation()

    def _notes_for_new_requests(self, resuming: bool = False) -> list[Note]:
        desk = self._desk
        new = desk.queued()
        notes = self._briefing.notes([*desk.in_turn(), *new] if resuming else new)
        self._turn.requests += [each.id for each in new]
        desk.save()
        return notes

    def _follow(self, session: Session, started: float) -> Ending | None:
        """Until the agent ends the session. None means that `!stop` did."""
        desk, services = self._desk, self._services
        allowed_seconds = desk.settings.timeout_minutes * 60 - self._turn.worked_seconds
        is_handing_over = False
        while desk.thread.turn is self._turn:
            if time.monotonic() - started > allowed_seconds:
                return events.Failed(Cause.TIMEOUT)
            if services.is_out_of_time:
                return events.Paused()
            if services.is_stopping and not is_handing_over:
                is_handing_over = True
                session.hand_over()
            event = self._next_event(0.2)
            if isinstance(event, Ending):
                return event
            if event:
                self._absorb(event, session)
            if desk.thread.turn is self._turn and desk.queued():
                self._steer(session)
        return None

    def _steer(self, session: Session) -> None:
        if self._steering.is_due:
            try:
                for note in self._notes_for_new_requests():
                    session.say(note)
            except Unavailable as fault:  # The reply stays queued.
                self._steering.failed(fault)

    def _receive(self, event: Event) -> None:
        self._events.append(event)
        self._desk.inbox.put(Knock.EVENT)

    def _next_event(self, timeout_seconds: float) -> Event | None:
        """Wait a little for the agent, and meanwhile attend to the thread."""
        desk, knock = self._desk, None
        with suppress(queue.Empty):
            knock = desk.inbox.get(timeout=0 if self._events else timeout_seconds)
        if not desk.lease.is_live:
            raise LeaseLost(str(desk.key))
        self._has_mail |= knock is Knock.CLAIM
        with suppress(Unavailable):
            if self._has_mail:
                desk.read_claims()
                self._has_mail = False
            if desk.thread.deliveries and desk.thread.turn is self._turn:  # A stop comes first.
                self._courier.flush()
        return self._events.popleft() if self._events else None

    def _absorb(self, event: Event, session: Session) -> None:
        desk, turn = self._desk, self._turn
        assert desk.thread.conversation
        work_folder = self._services.backend.work_folder(desk.key, desk.thread.conversation)
        before = self._canvas.card
        self._canvas.card = card.advance(before, event, work_folder, self._services.mask)
        turn.steps += len(self._canvas.card.tasks) - len(before.tasks)
        match event:
            case events.Heard(request) if request in turn.requests and request not in turn.heard:
                turn.heard.append(request)
                desk.thread.heard_until = max(desk.thread.heard_until, request_time(request))
                desk.thread.is_rebuilt = False
                desk.save()
            case events.Interrupted() if turn.sessions > 1:
                turn.interrupted = True
                desk.save()
            case events.Spent(total):
                self._charge(total, session)
            case events.Query(_, arguments):
                threading.Thread(target=self._serve, args=(arguments, session), daemon=True).start()

    def _charge(self, total: Usage, session: Session) -> None:
        with suppress(Unavailable):  # The next report makes up for it.
            limits.charge(self._desk, self._turn, total)
            if self._over_budget:
                return
            if cause := limits.over_budget(self._desk, self._turn.usage):
                self._over_budget = cause
                session.pause()

    def _serve(self, arguments: dict[str, object], session: Session) -> None:
        desk, settings = self._desk, self._desk.settings
        if not (settings.history_tool and (requests := desk.in_turn())):
            session.reply("This tool is switched off.")
            return
        people, channels = settings.history_cross_channel_users, settings.history_channels
        grant = access.authority(requests, people, channels)
        history = History(self._services.slack, desk.key, grant, self._services.mask)
        session.reply(history.serve(arguments))
