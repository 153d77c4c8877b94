"""Single calls about one message. Making a write happen exactly once is the job of `delivery`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from slack_listener import logs
from slack_listener.clock import Clock
from slack_listener.errors import Unavailable
from slack_listener.slack import markup, outgoing, payloads
from slack_listener.slack.budget import Budget
from slack_listener.slack.client import Client, Refused, Throttled, Uncertain, required
from slack_listener.slack.decoding import Json, mappings, sequence
from slack_listener.slack.message import Message
from slack_listener.slack.post_queue import PostQueue
from slack_listener.thread_key import ThreadKey

BAD_SHAPE = frozenset(
    {"invalid_blocks", "invalid_blocks_format", "msg_too_long", "msg_blocks_too_long", "no_text"}
)
# Each button's id is the command that it stands for, with `_` in place of a space.
BUTTONS = {
    "approve": ("Approve", "primary"),
    "approve_all": ("Approve the rest of this turn", ""),
    "deny": ("Deny", "danger"),
}


class ThreadGone(Exception):
    """Its parent was deleted, so there is nowhere to answer."""


class Poster:
    def __init__(self, client: Client, clock: Clock) -> None:
        self._client = client
        self.queues: dict[str, PostQueue] = defaultdict(lambda: PostQueue(clock))
        self._reaction_reads = Budget(clock, 45)

    def queue_up(self, thread: ThreadKey, marker: str) -> None:
        """Raises Throttled until it is this post's turn, which is then kept while it is readied."""
        self.queues[thread.channel].join((thread, marker))

    def is_queued(self, thread: ThreadKey, marker: str) -> bool:
        return self.queues[thread.channel].has_place((thread, marker))

    def post(
        self,
        thread: ThreadKey,
        marker: str,
        text: str,
        *,
        plain: bool = False,
        covers: Sequence[str] = (),
    ) -> str:
        return self._post(thread, marker, text, plain=plain, covers=covers).ts

    def announce(self, channel: str, thread_ts: str, marker: str, text: str) -> Message:
        """Post in a thread, or with no `thread_ts` at the top level. Returns what Slack stored."""
        return self._post(ThreadKey(channel, thread_ts), marker, text, plain=False, covers=())

    def _post(
        self, thread: ThreadKey, marker: str, text: str, *, plain: bool, covers: Sequence[str]
    ) -> Message:
        self.queues[thread.channel].take_turn((thread, marker))
        content = (
            {"text": outgoing.plain(text), "mrkdwn": False} if plain else outgoing.content(text)
        )
        data = self._client.call(
            "chat.postMessage",
            channel=thread.channel,
            thread_ts=thread.ts or None,
            metadata=payloads.metadata(marker, covers),
            unfurl_links=False,
            unfurl_media=False,
            **content,
        )
        ts = required("chat.postMessage", data, "ts", str)
        posted = required("chat.postMessage", data, "message", dict)
        # Under a deleted parent, Slack reports success and posts to the channel.
        if thread.ts and posted.get("thread_ts") != thread.ts:
            try:
                self.delete(thread.channel, ts)
            except Unavailable as fault:
                raise Uncertain("a post outside its thread is still to be deleted") from fault
            raise ThreadGone
        message = payloads.parse(thread.channel, posted | {"ts": ts})
        if not message.marker:
            logs.warning("marker_dropped", effect="a post whose response is lost may be doubled")
        return message

    def tell_privately(self, about: Message, text: str) -> None:
        """Only the message's user sees it, and only if they have Slack open."""
        # Slack hides such a post in a thread that has no replies, so it then goes to the channel.
        thread_ts = about.thread_ts if about.is_reply else None
        self._client.call(
            "chat.postEphemeral",
            channel=about.channel, user=about.user, thread_ts=thread_ts, text=text,
        )  # fmt: skip

    def has_parent(self, thread: ThreadKey) -> bool:
        """Whether the thread still exists. This method needs no scope and has calls to spare."""
        try:
            self._client.call("chat.getPermalink", channel=thread.channel, message_ts=thread.ts)
        except Refused as refusal:
            return refusal.code != "message_not_found"
        return True

    def edit(
        self,
        channel: str,
        ts: str,
        text: str,
        *,
        buttons_for: str = "",
        marker: str = "",
        covers: Sequence[str] = (),
    ) -> None:
        blocks = outgoing.blocks(text)
        if buttons_for:
            buttons = [_button(each, buttons_for) for each in BUTTONS]
            blocks.append({"type": "actions", "elements": buttons})
        self._client.call(
            "chat.update",
            channel=channel,
            ts=ts,
            blocks=blocks,
            # This serves only notifications and screen readers, and has a lower limit.
            text=markup.with_escaped_mentions(text[-900:]),
            metadata=payloads.metadata(marker, covers) if marker else None,
        )

    def delete(self, channel: str, ts: str) -> None:
        self._unless("message_not_found", "chat.delete", channel=channel, ts=ts)

    def react(self, channel: str, ts: str, name: str, *, add: bool = True) -> None:
        method = "reactions.add" if add else "reactions.remove"
        done = "already_reacted" if add else "no_reaction"
        self._unless(done, method, channel=channel, timestamp=ts, name=name)

    def reactions(self, channel: str, ts: str) -> dict[str, list[str]]:
        """Who reacted, by emoji."""
        found = mappings(self._with_reactions(channel, ts).get("reactions"))
        return {str(each.get("name")): sequence(each.get("users")) for each in found}

    def reacted_to(self, channel: str, ts: str) -> Message:
        """A reaction's event names neither its message's words nor its thread."""
        return payloads.parse(channel, self._with_reactions(channel, ts))

    def _with_reactions(self, channel: str, ts: str) -> Json:
        if not self._reaction_reads.take():
            raise Throttled("reactions.get: waiting its turn")
        data = self._client.call("reactions.get", channel=channel, timestamp=ts, full=True)
        message: Json = required("reactions.get", data, "message", dict)
        return message

    def _unless(self, already_done: str, method: str, **arguments: Any) -> None:
        try:
            self._client.call(method, **arguments)
        except Refused as refusal:
            if refusal.code != already_done:
                raise


def _button(action_id: str, value: str) -> dict[str, Any]:
    label, style = BUTTONS[action_id]
    text = {"type": "plain_text", "text": label}
    button = {"type": "button", "action_id": action_id, "value": value, "text": text}
    return button | {"style": style} if style else button
