"""Keeping a thread's card up to date, on a thread of its own so that no answer waits for it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from slack_listener import background, logs
from slack_listener.cards import card as cards
from slack_listener.cards.budget import CardBudget
from slack_listener.cards.card import Card
from slack_listener.cards.remover import CardRemover, is_shut_out
from slack_listener.cards.views import ENDED_MARKER, OPEN_MARKER, Placeholder, Stream
from slack_listener.clock import Clock
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack.client import Refused, Throttled, Uncertain
from slack_listener.slack.posting import ThreadGone
from slack_listener.slack.workspace import Workspace
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.request import request_time
from slack_listener.threads.thread import Turn

DELAY_SECONDS = 0.15
_POSTS_KEPT_FOR_ANSWERS = 3
_STEP_SECONDS = 0.05
_TRIES = 4


@dataclass
class CardMessage:
    """One session's card. The turn sets `card`; the updater draws whatever is there by then."""

    recipient: tuple[str, str] | None  # A stream needs a user and a team to be for.
    card: Card
    opens_at: float = 0.0  # A turn that has answered by then needs no card.
    lead: str = ""  # This is the id of its turn's first request.
    replaces: bool = False  # An earlier session of the turn may have left a card.
    has_replaced: bool = False

    @property
    def interim_marker(self) -> str:
        return f"card:interim:{self.lead}"

    def marker_of(self, card: Card) -> str:
        if card.ended:
            return self.interim_marker if card.goes_on else ENDED_MARKER
        return OPEN_MARKER


class CardUpdater:
    """A turn shows one card at a time: each new message takes the place of the last."""

    def __init__(
        self,
        slack: Workspace,
        clock: Clock,
        budget: CardBudget,
        thread: ThreadKey,
        may_write: Callable[[], bool],
    ) -> None:
        self._slack = slack
        self._clock = clock
        self._budget = budget
        self._thread = thread
        self._may_write = may_write
        self._messages: deque[CardMessage] = deque()
        self._view: Stream | Placeholder | None = None
        self._drawn: Card | None = None
        self._drawn_at = 0.0
        self._strays_since = 0.0
        self._remover = CardRemover(slack, budget, thread)
        self._lock = threading.Lock()
        self.is_busy = False

    @property
    def is_clean(self) -> bool:
        """Whether no card of this thread can be open."""
        return not (self._messages or self._strays_since)

    def clear_strays(self, since: float) -> None:
        """Remove the cards that a dead tick left open."""
        self._strays_since = since
        self._wake()

    def begin(
        self, recipient: tuple[str, str] | None, turn: Turn, delay_seconds: float = DELAY_SECONDS
    ) -> CardMessage:
        opens_at = self._clock.steady() + delay_seconds
        message = CardMessage(
            recipient, cards.carry_on(turn), opens_at, turn.requests[0], replaces=bool(turn.steps)
        )
        self._messages.append(message)
        self._wake()
        return message

    def _wake(self) -> None:
        with self._lock:
            if not self.is_busy:
                self.is_busy = True
                background.start("card", self._run)

    def _run(self) -> None:
        failures = 0
        self._budget.in_use.add(self._thread)
        while self._carries_on(failures):
            try:
                self._step()
                failures = 0
            except Throttled as limit:
                time.sleep(min(max(limit.retry_seconds, _STEP_SECONDS), 1))
            except Exception as error:  # A card is decoration, whatever went wrong with it.
                failures = self._recover(error, failures)

    def _recover(self, error: Exception, failures: int) -> int:
        """Give the card up, or wait for the next try. Returns the new count of failures."""
        if not (isinstance(error, Unavailable | SetupError) or self._may_be_let_back(error)):
            logs.warning("card_given_up", thread=self._thread, error=repr(error))
            self._give_up()
            return failures
        logs.warning("card_delayed", thread=self._thread, error=error)
        failures += 1 if isinstance(error, Unavailable) else _TRIES
        if self._is_in_turn or failures < _TRIES:
            time.sleep(min(0.25 * 2**failures, 10))
        return failures

    def _may_be_let_back(self, error: Exception) -> bool:
        """Whether a card may be open in a channel that the bot may yet be let back into."""
        return is_shut_out(error) and bool(self._view or self._strays_since)

    @property
    def _is_in_turn(self) -> bool:
        return any(not each.card.ended for each in self._messages.copy())

    def _carries_on(self, failures: int) -> bool:
        """A failing card is tried for as long as its turn lasts, and a few times after that."""
        with self._lock:
            wanted = not self.is_clean and (self._is_in_turn or failures < _TRIES)
            self.is_busy = wanted and self._may_write()
            if not self.is_busy:
                self._budget.in_use.discard(self._thread)
            return self.is_busy

    def _give_up(self) -> None:
        if self._view:  # It is then removed like any other stray.
            self._strays_since, self._view = float(self._view.ts), None
        elif self._strays_since:
            self._strays_since = 0.0
            return
        self._next_message()

    def _next_message(self) -> None:
        self._view = self._drawn = None
        if self._messages:
            self._messages.popleft()

    def _step(self) -> None:
        if self._strays_since:
            self._remover.remove_open(self._strays_since)
            self._strays_since = 0.0
            return
        message = self._messages[0]
        card, now = message.card, self._clock.steady()
        if message.replaces:
            self._remover.remove_marked(message.interim_marker, request_time(message.lead))
            message.replaces, message.has_replaced = False, True
        elif card.ended:
            self._finish(message, card)
            self._next_message()
        elif self._view is None and now < message.opens_at and not card.tasks:
            time.sleep(min(message.opens_at - now, _STEP_SECONDS))
        elif self._view is None:
            self._open(message, card)
        elif isinstance(self._view, Stream) and not self._view.can_show(card, now):
            self._roll_over(message)
        elif card != self._drawn and self._has_rested(self._view, now):
            self._update(message, self._view, card)
        else:
            time.sleep(_STEP_SECONDS)

    def _has_rested(self, view: Stream | Placeholder, now: float) -> bool:
        return now - self._drawn_at >= self._budget.gap_seconds(view.method)

    def _open(self, message: CardMessage, card: Card) -> None:
        now, slack = self._clock.steady(), self._slack
        try:
            if message.recipient and self._budget.methods["chat.startStream"].take():
                self._view = Stream(slack.client, self._thread, message.recipient, card, now)
            else:
                message.recipient = None
                self._view = Placeholder(slack.poster, self._thread, self._post(card))
        except Uncertain:
            self._strays_since, message.recipient = self._clock.now(), None
            raise
        except Refused, Unavailable:
            if message.recipient is None:
                raise
            message.recipient = None
        self._drawn, self._drawn_at = card, now

    def _post(self, card: Card) -> str:
        poster = self._slack.poster
        if poster.queues[self._thread.channel].room() <= _POSTS_KEPT_FOR_ANSWERS:
            raise Throttled("chat.postMessage: answers go first", 0.2)
        if not poster.has_parent(self._thread):
            raise ThreadGone
        return poster.post(self._thread, OPEN_MARKER, cards.as_text(card))

    def _update(self, message: CardMessage, view: Stream | Placeholder, card: Card) -> None:
        self._budget.spend(view.method)
        self._drawn_at = self._clock.steady()
        try:
            view.draw(card, message.marker_of(card))
            self._drawn = card
        except Refused as refusal:
            if isinstance(view, Placeholder):
                raise
            if refusal.code != "message_not_in_streaming_state":
                message.recipient = None
            self._roll_over(message)

    def _roll_over(self, message: CardMessage) -> None:
        assert self._view
        ts = self._view.ts
        self._remover.stop_stream(ts)
        # A new stream is begun only if there will be a call left to close each open one.
        can_close = self._budget.methods["chat.stopStream"].room() > len(self._budget.in_use)
        if message.recipient and can_close:
            self._remover.delete(ts)
            self._view = None
        else:
            self._view, self._drawn = Placeholder(self._slack.poster, self._thread, ts), None

    def _finish(self, message: CardMessage, card: Card) -> None:
        if self._view is None and card.steps and message.has_replaced:
            # The earlier card has gone, and the session ended before its own was opened.
            self._open(message, card._replace(ended=False))
        view, marker = self._view, message.marker_of(card)
        if view is None:
            return
        if card.goes_on and card.steps:
            self._remover.remember(marker, view.ts)
        if isinstance(view, Stream):
            if card.steps and view.can_show(card, self._clock.steady()):
                self._budget.spend("chat.stopStream")
                try:
                    view.draw(card, marker)
                    return
                except Refused as refusal:
                    logs.info("stream_closed_early", thread=self._thread, code=refusal.code)
            self._remover.stop_stream(view.ts)
            view = self._view = Placeholder(self._slack.poster, self._thread, view.ts)
        if card.steps:
            self._budget.spend(view.method)
            view.draw(card, marker)
        else:
            self._remover.delete(view.ts)
