"""Reading what was said around a request: in its thread, and before that thread began."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from slack_listener.notes import origins
from slack_listener.settings import Settings
from slack_listener.slack.client import Refused, Throttled
from slack_listener.slack.message import Identity, Message, is_direct
from slack_listener.slack.reading import PAGE_LIMIT
from slack_listener.slack.workspace import Workspace
from slack_listener.threads import markers
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.request import Request
from slack_listener.times import HOUR_SECONDS

DIRECT_MESSAGES = 10
DIRECT_THREADS = 3
DIRECT_SECONDS = 12 * HOUR_SECONDS


@dataclass
class Surroundings:
    leased: LeasedThread
    slack: Workspace
    settings: Settings
    is_command: Callable[[Message], bool]

    def in_thread(self, requests: Sequence[Request], told_until: float) -> list[Message]:
        """What the conversation lacks. The same read shows what has changed of the rest."""
        thread = self.leased.thread
        is_rebuilding = thread.is_rebuilt and not told_until
        is_wanted = self.settings.thread_context or is_rebuilding or thread.told
        has_thread = any(each.message.is_reply or origins.is_reaction(each) for each in requests)
        if not (is_wanted and has_thread):
            return []
        try:
            found = self.slack.reader.thread(
                thread.key, min([told_until, *map(float, thread.told)])
            )
        except Refused:
            return []
        me, handled = self.slack.directory.me, {each.request for each in thread.outcomes}
        left_out = {
            *self.leased.turn.requests,
            *(each.request for each in thread.outcomes if each.decision.command),
            *(each.id for each in self.leased.unfinished() if each.decision.command),
        }

        def belongs(message: Message) -> bool:
            if _is_noise(message) or message.ts in left_out or message.at <= told_until:
                return False
            if me.wrote(message):
                was_lost = is_rebuilding and markers.belongs_to_request(message.marker)
                return was_lost or not message.is_reply
            return self.settings.thread_context or message.ts in handled

        return list(filter(belongs, found))

    def in_channel(self) -> list[Message]:
        count = self.settings.channel_recent
        with suppress(Refused):
            return self._before_thread(count) if count else []
        return []

    def in_channel_since(self, since: float) -> list[Message] | None:
        """For a recurring run, which is often about the channel. None if it may not be read."""
        if self.settings.thread_context:
            with suppress(Refused):
                return self._before_thread(PAGE_LIMIT, since)
        return None

    def in_direct_messages(self, request: Message) -> list[Message]:
        """People carry a one-to-one conversation on at its top level, while we answer in threads.

        No request waits for a rate limit to have this.
        """
        if request.is_reply or not (is_direct(request.channel) and self.settings.thread_context):
            return []
        found: dict[float, Message] = {}
        with suppress(Refused, Throttled):
            recent = [
                each
                for each in self._before_thread(DIRECT_MESSAGES)
                if _active_at(each) > request.at - DIRECT_SECONDS and not self.is_command(each)
            ]
            found = {each.at: each for each in recent}
            parents = sorted((each for each in recent if each.latest_reply), key=_active_at)
            for parent in parents[::-1][:DIRECT_THREADS]:
                replies = self._conversation(self.slack.reader.thread(parent.thread))
                found |= {each.at: each for each in replies}
        return [found[at] for at in sorted(found)]

    def _before_thread(self, count: int, since: float = 0) -> list[Message]:
        key = self.leased.key
        page = next(self.slack.reader.history_pages(key.channel, since, key.ts, count))
        return [each for each in page.messages if not each.housekeeping]

    def _conversation(self, thread: Sequence[Message]) -> list[Message]:
        """Commands and their answers were between a person and the listener, not the agent."""
        me, commands = self.slack.directory.me, {x.ts for x in thread if self.is_command(x)}
        return [
            each
            for each in thread
            if is_conversation(each, me)
            and commands.isdisjoint((each.ts, markers.answered_request(each.marker)))
        ]


def is_conversation(message: Message, me: Identity) -> bool:
    """Of our own replies only answers are, and not cards, notices or questions."""
    if me.wrote(message) and message.is_reply:
        return bool(markers.answered_request(message.marker))
    return not message.housekeeping


def _is_noise(message: Message) -> bool:
    """Slack's own words matter in a thread only as its subject, such as a new topic."""
    is_subject = not (message.is_reply or message.deleted or message.opens_assistant_thread)
    return message.housekeeping and not is_subject


def _active_at(message: Message) -> float:
    return float(message.latest_reply or message.ts)
