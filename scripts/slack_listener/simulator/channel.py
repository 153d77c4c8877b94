"""One conversation's messages, indexed so that no read walks the whole of it."""

from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass, field

from .loopback import Json

SCOPE_PREFIXES = {"public_channel": "channels", "private_channel": "groups"}


def format_ts(microseconds: int) -> str:
    """Timestamps have a fixed width, so as strings they sort in time order."""
    return f"{microseconds // 10**6:010d}.{microseconds % 10**6:06d}"


def ts_at(seconds: float) -> str:
    return format_ts(round(seconds * 10**6))


def between(timeline: list[str], oldest: str, latest: str, *, inclusive: bool = False) -> range:
    """The positions in a timeline that lie within the bounds. An empty bound is no bound."""
    lower, upper = (bisect_left, bisect_right) if inclusive else (bisect_right, bisect_left)
    return range(lower(timeline, oldest), upper(timeline, latest) if latest else len(timeline))


@dataclass
class Channel:
    """Stored messages are replaced, never changed, so a response can share them unlocked."""

    id: str
    name: str
    kind: str  # public_channel, private_channel, im or mpim
    has_bot: bool = True
    people: tuple[str, ...] | None = None  # None is everyone in the workspace
    archived: bool = False
    team: str = ""  # a sibling workspace of the Grid, if the channel is not this one's
    ext_shared: bool = False  # with another company, over Slack Connect
    messages: dict[str, Json] = field(default_factory=dict)
    timeline: list[str] = field(default_factory=list)  # what history shows, oldest first
    replies: dict[str, list[str]] = field(default_factory=dict)  # by parent, oldest first

    @property
    def scope_prefix(self) -> str:
        return SCOPE_PREFIXES.get(self.kind, self.kind)

    def unused_ts(self, seconds: float) -> str:
        microseconds = round(seconds * 10**6)
        while format_ts(microseconds) in self.messages:
            microseconds += 1
        return format_ts(microseconds)

    def root_of(self, ts: str | None) -> str | None:
        """The thread in which a reply to `ts` lands, or None if there is no such message."""
        message = self.messages.get(ts or "")
        return message.get("thread_ts", ts) if message else None

    def add(self, message: Json) -> None:
        self.messages[message["ts"]] = message
        for timeline in self._timelines_of(message):
            insort(timeline, message["ts"])

    def remove(self, ts: str) -> None:
        if self.replies.get(ts):
            self.messages[ts] = {
                "type": "message",
                "subtype": "tombstone",
                "user": "USLACKBOT",
                "text": "This message was deleted.",
                "hidden": True,
                "ts": ts,
            }
            return
        for timeline in self._timelines_of(self.messages.pop(ts)):
            del timeline[bisect_left(timeline, ts)]

    def view(self, ts: str) -> Json:
        """A message with the fields that Slack derives from its thread."""
        message = dict(self.messages[ts])
        if replies := self.replies.get(ts):
            message |= {"thread_ts": ts, "reply_count": len(replies), "latest_reply": replies[-1]}
            message["reply_users"] = self.repliers(replies)
        elif parent := self.messages.get(message.get("thread_ts", "")):
            if message.get("subtype") == "thread_broadcast":
                message["root"] = self.view(parent["ts"])
                message["root"].pop("metadata", None)
            elif "user" in parent:
                message["parent_user_id"] = parent["user"]
        return message

    def repliers(self, replies: list[str]) -> list[str]:
        """Slack names at most five. To keep reads quick, only a thread's start is looked at."""
        messages = (self.messages[ts] for ts in replies[:100])
        authors = (str(each.get("user") or each.get("bot_id")) for each in messages)
        return list(dict.fromkeys(authors))[:5]

    def _timelines_of(self, message: Json) -> list[list[str]]:
        if "thread_ts" not in message:
            return [self.timeline]
        thread = self.replies.setdefault(message["thread_ts"], [])
        return [thread, self.timeline] if message.get("subtype") == "thread_broadcast" else [thread]
