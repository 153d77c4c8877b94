"""The two ways to draw a card: Slack's native stream, and one message edited in place."""

from typing import Any

from slack_listener.cards import card as cards
from slack_listener.cards.card import Card, Task
from slack_listener.slack import payloads
from slack_listener.slack.client import Client
from slack_listener.slack.posting import Poster
from slack_listener.thread_key import ThreadKey

OPEN_MARKER, ENDED_MARKER = "card:open", "card:ended"

# Slack closes a stream at about five minutes, 50 tasks or 11,000 bytes.
LIFETIME_SECONDS = 270
TASK_LIMIT = 48
BYTE_LIMIT = 9_000
CARRIED_TASKS = 8  # So many are shown again on the stream that takes over.


class Stream:
    method = "chat.appendStream"

    def __init__(
        self, client: Client, thread: ThreadKey, recipient: tuple[str, str], card: Card, now: float
    ) -> None:
        self._client = client
        self._channel = thread.channel
        self._started_at = now
        self._first = max(0, len(card.tasks) - CARRIED_TASKS)
        self._sent: set[Task] = set()
        self._bytes = 0
        self.ts: str = client.call(
            "chat.startStream",
            channel=thread.channel,
            thread_ts=thread.ts,
            recipient_user_id=recipient[0],
            recipient_team_id=recipient[1],
            task_display_mode="plan",
            chunks=self._chunks(card),
        )["ts"]
        self._mark_sent(card)

    def can_show(self, card: Card, now: float) -> bool:
        size = self._bytes + _size(self._unsent(card))
        is_young = now - self._started_at < LIFETIME_SECONDS
        return is_young and len(card.tasks) - self._first < TASK_LIMIT and size < BYTE_LIMIT

    def draw(self, card: Card) -> None:
        """Only titles and statuses are sent, which replace; so a repeat does no harm."""
        method = "chat.stopStream" if card.ended else self.method
        metadata = payloads.metadata(ENDED_MARKER) if card.ended else None
        chunks = self._chunks(card)
        self._client.call(
            method, channel=self._channel, ts=self.ts, chunks=chunks, metadata=metadata
        )
        self._mark_sent(card)

    def _chunks(self, card: Card) -> list[dict[str, Any]]:
        tasks = [{"type": "task_update", **each._asdict()} for each in self._unsent(card)]
        return [{"type": "plan_update", "title": card.title}, *tasks]

    def _unsent(self, card: Card) -> list[Task]:
        return [each for each in cards.tasks_from(card, self._first) if each not in self._sent]

    def _mark_sent(self, card: Card) -> None:
        unsent = self._unsent(card)
        self._bytes += _size(unsent)
        self._sent.update(unsent)


class Placeholder:
    method = "chat.update"

    def __init__(self, poster: Poster, thread: ThreadKey, ts: str) -> None:
        self._poster = poster
        self._channel = thread.channel
        self.ts = ts

    def draw(self, card: Card) -> None:
        marker = ENDED_MARKER if card.ended else OPEN_MARKER
        self._poster.edit(self._channel, self.ts, cards.as_text(card), marker=marker)


def _size(tasks: list[Task]) -> int:
    return sum(len(each.title.encode()) for each in tasks)
