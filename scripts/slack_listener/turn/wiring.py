"""Putting together the driver of one thread. Each part is given only what it uses."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Backend
from slack_listener.alerts.repeats import Repeats
from slack_listener.alerts.telling import RepeatNotes
from slack_listener.approvals.watcher import ApprovalWatcher
from slack_listener.backoff import Backoff
from slack_listener.cards.budget import CardBudget
from slack_listener.cards.updater import CardMessage, CardUpdater
from slack_listener.clock import Clock
from slack_listener.commands import parser
from slack_listener.delivery.decorator import Decorator
from slack_listener.delivery.deliverer import Deliverer
from slack_listener.delivery.outbox import Outbox
from slack_listener.delivery.sender import Sender
from slack_listener.delivery.shares import Shares
from slack_listener.delivery.style import ReplyStyle
from slack_listener.errors import SetupError
from slack_listener.memory.storage import MemoryStorage
from slack_listener.notes.attachments import Attachments
from slack_listener.notes.changes import ChangeWatch
from slack_listener.notes.feed import NoteFeed
from slack_listener.notes.surroundings import Surroundings
from slack_listener.notes.writer import NoteWriter
from slack_listener.problems import Problems
from slack_listener.redaction import Mask
from slack_listener.settings import Settings
from slack_listener.shutdown import Shutdown
from slack_listener.slack.workspace import Workspace
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Turn
from slack_listener.turn.admission import Admission
from slack_listener.turn.canceller import Canceller
from slack_listener.turn.driver import Driver
from slack_listener.turn.endings import Endings
from slack_listener.turn.forwarder import Forwarder
from slack_listener.turn.inbox import Inbox
from slack_listener.turn.job_builder import JobBuilder
from slack_listener.turn.limits import Limits
from slack_listener.turn.notices import Notices
from slack_listener.turn.places import Places
from slack_listener.turn.recorder import Recorder
from slack_listener.turn.reporter import Reporter
from slack_listener.turn.session import TurnSession
from slack_listener.turn.starter import Starter
from slack_listener.turn.toolbox import Toolbox
from slack_listener.turn.verifier import Verifier


@dataclass
class Drivers:
    """It makes and runs the drivers of one tick."""

    ledger: Ledger
    slack: Workspace
    backend: Backend
    settings_for: Callable[[str], Settings]
    model_variables: Callable[[], Mapping[str, str]]
    mask: Mask
    clock: Clock
    began_at: float  # The tick began to read at this time, by the steady clock.
    reads_per_minute: int
    places: Places
    clicks_arrive: threading.Event
    shutdown: Shutdown
    problems: Problems

    def __post_init__(self) -> None:
        self._card_budget = CardBudget(self.clock)
        self._shares = Shares(self.clock, self.reads_per_minute)

    def drive(self, key: ThreadKey, inbox: Inbox) -> float | None:
        """Returns the seconds until another look is worthwhile, or None if another tick has it."""
        settings = self.settings_for(key.channel)
        lease = self.ledger.hold(key)
        if lease is None:
            return None
        lease.keep_alive()
        try:
            inbox.has_claims = True
            leased = inbox.persist(
                partial(LeasedThread, self.ledger, key, lease), Backoff(self.clock.steady)
            )
            return self._wire(leased, inbox, settings).run()
        finally:
            lease.release()

    def _wire(self, leased: LeasedThread, inbox: Inbox, settings: Settings) -> Driver:
        ledger, slack, backend, clock = self.ledger, self.slack, self.backend, self.clock
        mask, shutdown, problems = self.mask, self.shutdown, self.problems
        style, folder = self._style(settings), ThreadFolder(settings.state_dir, leased.key)
        verify = self._new_verifier(leased, style, settings).verify
        watch = ChangeWatch(leased, slack.reader, clock)
        admission = Admission(
            leased, ledger, inbox, style, clock, verify, watch,
            Forwarder(ledger, slack.directory), slack.directory, settings.catch_up_seconds,
        )  # fmt: skip
        outbox = Outbox(folder, slack, style, mask)
        decorator = Decorator(leased, slack, style, self._shares)
        reporter = Reporter(
            leased, ledger, slack, backend, outbox, style, settings, mask, clock, inbox.wake
        )
        notices = Notices(leased, style, inbox.wake)
        deliverer = Deliverer(
            leased, Sender(leased, slack, clock, self._shares, settings.settle_seconds),
            decorator, outbox, clock, problems, settings.retention_seconds,
            collectors=(notices.save, reporter.advance),
        )  # fmt: skip
        toolbox = Toolbox(leased, ledger, slack, backend, settings, mask, clock, notices)
        cards = self._new_cards(leased)
        shows_cards = style.posts and settings.progress != "off"
        limits = Limits(leased, ledger, settings, clock)
        new_recorder = partial(Recorder, leased, limits, mask, partial(self._model_name, settings))
        endings = Endings(leased, ledger, backend, outbox, style, settings, clock, problems)
        new_session = partial(
            TurnSession,
            leased, backend, inbox, admission, deliverer,
            partial(self._new_feed, leased, watch, folder, settings),
            JobBuilder(leased, ledger, settings, self.model_variables),
            toolbox, limits, new_recorder, endings, settings, clock, shutdown, problems,
            open_card=partial(self._open_card, cards, settings) if shows_cards else None,
            acknowledge=decorator.acknowledge,
        )  # fmt: skip
        return Driver(
            leased, inbox, verify, admission,
            ApprovalWatcher(leased, slack, self.clicks_arrive, verify),
            Starter(leased, limits, endings, style, clock, decorator.acknowledge),
            self.places, new_session, toolbox, endings,
            Canceller(leased, backend, endings, new_recorder, style, clock),
            reporter, deliverer, cards, settings, clock, shutdown, problems,
        )  # fmt: skip

    def _style(self, settings: Settings) -> ReplyStyle:
        reactions = settings.ack_reaction, settings.done_reaction, settings.fail_reaction
        may_react = self.slack.directory.me.may("reactions:write")
        return ReplyStyle(settings.reply_mode, *reactions, mask=self.mask, may_react=may_react)

    def _new_verifier(
        self, leased: LeasedThread, style: ReplyStyle, settings: Settings
    ) -> Verifier:
        # A listener that posts nothing leaves no second record.
        began_at = partial(self.clock.from_steady, self.began_at) if style.posts else lambda: 0.0
        return Verifier(
            leased, self.slack, self.clock, self._shares, began_at,
            settings.catch_up_seconds, style.final_marks,
        )  # fmt: skip

    def _new_cards(self, leased: LeasedThread) -> CardUpdater:
        return CardUpdater(
            self.slack, self.clock, self._card_budget, leased.key, lambda: leased.lease.is_live
        )

    def _new_feed(
        self, leased: LeasedThread, watch: ChangeWatch, folder: ThreadFolder, settings: Settings
    ) -> NoteFeed:
        slack, clock = self.slack, self.clock
        is_command = partial(
            parser.is_command, bot_ids=slack.directory.me.ids, phrases=settings.phrases
        )
        surroundings = Surroundings(leased, slack, settings, is_command)
        attachments = Attachments(leased, slack.files, self.backend, folder, clock)
        memory = MemoryStorage(self.ledger.records, leased.key.channel)
        writer = NoteWriter(
            leased, slack, surroundings, attachments, clock, self.mask, memory.published
        )
        use_approval = partial(self.ledger.use_approval, leased.key)
        news = [RepeatNotes(leased, Repeats(self.ledger.records), clock, self.mask)]
        return NoteFeed(leased, surroundings, writer, watch, clock, use_approval, news)

    def _open_card(
        self, cards: CardUpdater, settings: Settings, lead: Request, turn: Turn
    ) -> CardMessage:
        streams = settings.progress == "cards" and not lead.decision.from_bot
        team = lead.message.team or self.slack.directory.me.team
        recipient = (lead.message.user, team) if streams else None
        with suppress(SetupError):  # The session meets the same fault, and reports it.
            if self.backend.is_ready():
                return cards.begin(recipient, turn)
        return cards.begin(recipient, turn, delay_seconds=0)  # The answer is seconds away at best.

    def _model_name(self, settings: Settings) -> str:
        return settings.model or self.model_variables().get("LLM_MODEL", "")
