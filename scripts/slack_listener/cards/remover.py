"""Taking a thread's cards out of Slack."""

from slack_listener import logs
from slack_listener.cards.budget import CardBudget
from slack_listener.cards.views import OPEN_MARKER
from slack_listener.clock import TOLERANCE_SECONDS
from slack_listener.slack.client import Refused
from slack_listener.slack.message import Message
from slack_listener.slack.workspace import Workspace
from slack_listener.thread_key import ThreadKey

_STREAM_CLOSED = {"message_not_in_streaming_state", "stopped_by_user", "message_not_found"}
_SHUT_OUT = {"not_in_channel", "channel_not_found", "is_archived"}


class CardRemover:
    """Each method may be repeated, and raises Throttled if the cards' calls are used up."""

    def __init__(self, slack: Workspace, budget: CardBudget, thread: ThreadKey) -> None:
        self._slack = slack
        self._budget = budget
        self._thread = thread
        self._remembered: dict[str, str] = {}

    def remember(self, marker: str, ts: str) -> None:
        """Slack can leave a new post out of a read, so a card that is known is not looked for."""
        self._remembered[marker] = ts

    def remove_marked(self, marker: str, since: float) -> None:
        if marker in self._remembered:
            found = [self._remembered[marker]]
        else:
            found = [each.ts for each in self._own_posts(since) if each.marker == marker]
        for ts in found:
            self.delete(ts)
        self._remembered.pop(marker, None)

    def remove_open(self, since: float) -> None:
        for post in self._own_posts(since - TOLERANCE_SECONDS):
            is_stream = post.is_plan and not post.marker  # An open stream can carry no marker.
            if is_stream:
                self.stop_stream(post.ts)
            if is_stream or post.marker == OPEN_MARKER:
                self.delete(post.ts)

    def stop_stream(self, ts: str) -> None:
        self._budget.spend("chat.stopStream")
        try:
            self._slack.client.call("chat.stopStream", channel=self._thread.channel, ts=ts)
        except Refused as refusal:
            if is_shut_out(refusal):
                raise
            if refusal.code not in _STREAM_CLOSED:
                logs.warning("stream_not_stopped", thread=self._thread, code=refusal.code)

    def delete(self, ts: str) -> None:
        self._budget.spend("chat.delete")
        self._slack.poster.delete(self._thread.channel, ts)

    def _own_posts(self, since: float) -> list[Message]:
        me = self._slack.directory.me
        return [each for each in self._slack.reader.thread(self._thread, since) if me.wrote(each)]


def is_shut_out(error: Exception) -> bool:
    return isinstance(error, Refused) and error.code in _SHUT_OUT
