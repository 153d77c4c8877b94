"""The two ways to draw a card: Slack's native stream, and one message edited in place."""

from typing import Any

from slack_listener.cards import card as cards
from slack_listener.cards.card import CARRIED_TASKS, Card
from slack_listener.slack import markup, payloads
from slack_listener.slack.client import Client, Uncertain
from slack_listener.slack.posting import Poster
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.thread import Task

OPEN_MARKER, ENDED_MARKER = "card:open", "card:ended"

# Slack closes a stream at about five minutes, 50 tasks or 11,000 bytes.
LIFETIME_SECONDS = 270
TASK_LIMIT = 48
BYTE_LIMIT = 9_000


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
        self._detailed: set[str] = set()  # Slack may have the details of the tasks with these ids.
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
        size = self._bytes + self._size(self._unsent(card))
        is_young = now - self._started_at < LIFETIME_SECONDS
        return is_young and len(card.tasks) - self._first < TASK_LIMIT and size < BYTE_LIMIT

    def draw(self, card: Card, marker: str) -> None:
        """Slack replaces a title or status but appends details, so those are sent only once."""
        method = "chat.stopStream" if card.ended else self.method
        metadata = payloads.metadata(marker) if card.ended else None
        chunks = self._chunks(card)
        try:
            self._client.call(
                method, channel=self._channel, ts=self.ts, chunks=chunks, metadata=metadata
            )
        except Uncertain:
            self._detailed.update(each.id for each in self._unsent(card))
            raise
        self._mark_sent(card)

    def _chunks(self, card: Card) -> list[dict[str, Any]]:
        return [{"type": "plan_update", "title": card.title}, *map(self._chunk, self._unsent(card))]

    def _chunk(self, task: Task) -> dict[str, Any]:
        chunk = {"type": "task_update", "id": task.id, "title": task.title, "status": task.status}
        detail = self._unsent_detail(task)
        return chunk | {"details": detail} if detail else chunk

    def _unsent_detail(self, task: Task) -> str:
        return markup.code(task.detail) if task.detail and task.id not in self._detailed else ""

    def _size(self, tasks: list[Task]) -> int:
        return sum(len((each.title + self._unsent_detail(each)).encode()) for each in tasks)

    def _unsent(self, card: Card) -> list[Task]:
        return [each for each in cards.tasks_from(card, self._first) if each not in self._sent]

    def _mark_sent(self, card: Card) -> None:
        unsent = self._unsent(card)
        self._bytes += self._size(unsent)
        self._detailed.update(each.id for each in unsent)
        self._sent.update(unsent)


class Placeholder:
    method = "chat.update"

    def __init__(self, poster: Poster, thread: ThreadKey, ts: str) -> None:
        self._poster = poster
        self._channel = thread.channel
        self.ts = ts

    def draw(self, card: Card, marker: str) -> None:
        self._poster.edit(self._channel, self.ts, cards.as_text(card), marker=marker)
