"""Keeping a thread's card up to date, on a thread of its own so that no answer waits for it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from slack_listener import logs
from slack_listener.cards import card as cards
from slack_listener.cards.card import Card
from slack_listener.cards.views import OPEN_MARKER, Placeholder, Stream
from slack_listener.clock import TOLERANCE_SECONDS, Clock
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack.budget import Budget
from slack_listener.slack.client import Refused, Throttled, Uncertain
from slack_listener.slack.posting import ThreadGone
from slack_listener.slack.workspace import Workspace
from slack_listener.thread_key import ThreadKey

# Calls a minute: a little under Slack's limits, as approvals also edit and delete.
_LIMITS = {
    "chat.startStream": 19,
    "chat.stopStream": 19,
    "chat.appendStream": 95,
    "chat.update": 40,
    "chat.delete": 45,
}
_STREAM_CLOSED = {"message_not_in_streaming_state", "stopped_by_user", "message_not_found"}
_POSTS_KEPT_FOR_ANSWERS = 3
_STEP_SECONDS = 0.05
_TRIES = 4


class Easel:
    """What all of a tick's cards share."""

    def __init__(self, slack: Workspace, clock: Clock) -> None:
        self.slack = slack
        self.clock = clock
        self.budgets = {method: Budget(clock, limit) for method, limit in _LIMITS.items()}
        self.in_use: set[ThreadKey] = set()

    def spend(self, method: str) -> None:
        if not self.budgets[method].take():
            raise Throttled(f"{method}: waiting its turn", self.budgets[method].wait_seconds())

    def gap_seconds(self, method: str) -> float:
        """Between one card's updates, so that all the open cards together stay in budget."""
        return 60 * len(self.in_use) / _LIMITS[method]


@dataclass
class Canvas:
    """One session's card. The turn sets `card`; the painter draws whatever is there by then."""

    recipient: tuple[str, str] | None  # A user and a team. Without one there can be no stream.
    card: Card


class Painter:
    """A thread shows one card at a time: a successor replaces the message that it rolls over."""

    def __init__(self, easel: Easel, thread: ThreadKey, may_write: Callable[[], bool]) -> None:
        self._easel = easel
        self._slack = easel.slack
        self._thread = thread
        self._may_write = may_write
        self._canvases: deque[Canvas] = deque()
        self._view: Stream | Placeholder | None = None
        self._drawn: Card | None = None
        self._drawn_at = 0.0
        self._strays_since = 0.0
        self._lock = threading.Lock()
        self.is_busy = False

    @property
    def is_clean(self) -> bool:
        """No card of this thread can be open."""
        return not (self._canvases or self._strays_since)

    def clear_strays(self, since: float) -> None:
        """Remove the cards that a dead tick left open."""
        self._strays_since = since
        self._wake()

    def begin(self, recipient: tuple[str, str] | None) -> Canvas:
        self._canvases.append(canvas := Canvas(recipient, Card()))
        self._wake()
        return canvas

    def _wake(self) -> None:
        with self._lock:
            if not self.is_busy:
                self.is_busy = True
                threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        failures = 0
        self._easel.in_use.add(self._thread)
        while self._carries_on(failures):
            try:
                self._step()
                failures = 0
            except Throttled as limit:
                time.sleep(min(max(limit.retry_seconds, _STEP_SECONDS), 1))
            except (Unavailable, SetupError) as error:
                logs.warning("card_delayed", thread=self._thread, error=error)
                failures += 1
                time.sleep(min(0.25 * 2**failures, 10))
            except Exception as error:  # A card is decoration, whatever went wrong with it.
                logs.warning("card_given_up", thread=self._thread, error=repr(error))
                self._give_up()

    def _carries_on(self, failures: int) -> bool:
        with self._lock:
            in_turn = any(not each.card.ended for each in self._canvases.copy())
            wanted = not self.is_clean and (in_turn or failures < _TRIES)
            self.is_busy = wanted and self._may_write()
            if not self.is_busy:
                self._easel.in_use.discard(self._thread)
            return self.is_busy

    def _give_up(self) -> None:
        if self._view:  # Have it removed like any other stray.
            self._strays_since, self._view = float(self._view.ts), None
        elif self._strays_since:
            self._strays_since = 0.0
            return
        self._next_canvas()

    def _next_canvas(self) -> None:
        self._view = self._drawn = None
        if self._canvases:
            self._canvases.popleft()

    def _step(self) -> None:
        if self._strays_since:
            self._remove_strays()
            return
        canvas = self._canvases[0]
        card, now = canvas.card, self._easel.clock.now()
        if card.ended:
            self._finish(card)
            self._next_canvas()
        elif self._view is None:
            self._open(canvas, card)
        elif isinstance(self._view, Stream) and not self._view.can_show(card, now):
            self._roll_over(canvas)
        elif card != self._drawn and self._has_rested(self._view, now):
            self._update(canvas, self._view, card)
        else:
            time.sleep(_STEP_SECONDS)

    def _has_rested(self, view: Stream | Placeholder, now: float) -> bool:
        return now - self._drawn_at >= self._easel.gap_seconds(view.method)

    def _open(self, canvas: Canvas, card: Card) -> None:
        now, slack = self._easel.clock.now(), self._slack
        try:
            if canvas.recipient and self._easel.budgets["chat.startStream"].take():
                self._view = Stream(slack.client, self._thread, canvas.recipient, card, now)
            else:
                canvas.recipient = None
                self._view = Placeholder(slack.poster, self._thread, self._post(card))
        except Uncertain:
            self._strays_since = now
            raise
        except (Refused, Throttled):
            if canvas.recipient is None:
                raise
            canvas.recipient = None
        self._drawn, self._drawn_at = card, now

    def _post(self, card: Card) -> str:
        poster = self._slack.poster
        if poster.budgets[self._thread.channel].room() <= _POSTS_KEPT_FOR_ANSWERS:
            raise Throttled("chat.postMessage: answers go first", 0.2)
        if not poster.has_parent(self._thread):
            raise ThreadGone
        return poster.post(self._thread, OPEN_MARKER, cards.as_text(card))

    def _update(self, canvas: Canvas, view: Stream | Placeholder, card: Card) -> None:
        self._easel.spend(view.method)
        self._drawn_at = self._easel.clock.now()
        try:
            view.draw(card)
            self._drawn = card
        except Refused as refusal:
            if isinstance(view, Placeholder):
                raise
            if refusal.code != "message_not_in_streaming_state":
                canvas.recipient = None
            self._roll_over(canvas)

    def _roll_over(self, canvas: Canvas) -> None:
        assert self._view
        ts = self._view.ts
        self._stop(ts)
        # A new stream is begun only if there will be a call left to close each open one.
        can_close = self._easel.budgets["chat.stopStream"].room() > len(self._easel.in_use)
        if canvas.recipient and can_close:
            self._delete(ts)
            self._view = None
        else:
            self._view, self._drawn = Placeholder(self._slack.poster, self._thread, ts), None

    def _finish(self, card: Card) -> None:
        if (view := self._view) is None:
            return
        if isinstance(view, Stream):
            if card.tasks and view.can_show(card, self._easel.clock.now()):
                self._easel.spend("chat.stopStream")
                try:
                    view.draw(card)
                    return
                except Refused as refusal:
                    logs.info("stream_closed_early", thread=self._thread, code=refusal.code)
            self._stop(view.ts)
            view = self._view = Placeholder(self._slack.poster, self._thread, view.ts)
        if card.tasks:
            self._easel.spend(view.method)
            view.draw(card)
        else:
            self._delete(view.ts)

    def _remove_strays(self) -> None:
        me = self._slack.directory.me
        found = self._slack.reader.thread(self._thread, self._strays_since - TOLERANCE_SECONDS)
        for message in filter(me.wrote, found):
            is_stream = message.is_plan and not message.marker  # An open one can carry none.
            if is_stream:
                self._stop(message.ts)
            if is_stream or message.marker == OPEN_MARKER:
                self._delete(message.ts)
        self._strays_since = 0.0

    def _stop(self, ts: str) -> None:
        self._easel.spend("chat.stopStream")
        try:
            self._slack.client.call("chat.stopStream", channel=self._thread.channel, ts=ts)
        except Refused as refusal:
            if refusal.code not in _STREAM_CLOSED:
                logs.warning("stream_not_stopped", thread=self._thread, code=refusal.code)

    def _delete(self, ts: str) -> None:
        self._easel.spend("chat.delete")
        self._slack.poster.delete(self._thread.channel, ts)
