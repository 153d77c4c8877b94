"""How far each channel and thread has been read. These are stored.

Slack has no change feed, and a reply shows in history only as its parent's `latest_reply`. So a
channel is read in sweeps, from its newest message down to the thread horizon, one page a call.
Only a finished sweep moves the cursor. Peeks at the newest page, in between, only save time.
"""

from collections.abc import Sequence

from msgspec import Struct

from slack_listener.slack.message import Message, Page
from slack_listener.sources.reactions import Ask, is_trigger
from slack_listener.state.records import Records

KEY = "progress"

# Every read goes back this far before its cursor, for messages that arrive late or are edited.
OVERLAP_SECONDS = 15 * 60
SWEEP_REST_SECONDS = 45  # A channel rests this long for each page that its last sweep took.


class Cursor(Struct, array_like=True):
    start: float  # Nothing older is ever considered.
    swept: float  # Everything posted before this was read.
    read_at: float = 0.0
    active_at: float = 0.0
    seen: set[str] = set()  # These versions of messages above the floor have been routed.

    @property
    def floor(self) -> float:
        return max(self.start, self.swept - OVERLAP_SECONDS)

    def unseen(self, messages: Sequence[Message]) -> list[Message]:
        floor = self.floor
        return [each for each in messages if each.at >= floor and _version(each) not in self.seen]

    def see(self, messages: Sequence[Message]) -> None:
        # It is a new set, as a reader on another thread may hold the old one.
        self.seen = self.seen | set(map(_version, self.unseen(messages)))

    def advance(self, to: float) -> None:
        self.swept = to
        self.seen = _from(self.seen, self.floor)


class Sweep(Struct, array_like=True):
    began: float
    below: str  # The next page holds what is older than this.
    read_at: float
    pages: int = 1


class ChannelCursor(Cursor, array_like=True):
    sweep: Sweep | None = None
    next_sweep_at: float = 0.0
    reach: float = 0.0  # A sweep's first page shows the parents from here on.
    reacted: set[str] = set()  # These trigger reactions, down to the horizon, have been routed.
    emoji: tuple[str, ...] = ()  # The last finished sweep looked for these.

    def new_asks(self, asks: Sequence[Ask]) -> list[Ask]:
        """Slack does not date a reaction, so a first look passes over those on older messages."""
        return [
            each
            for each in asks
            if each.name not in self.reacted
            and (is_trigger(each.emoji, self.emoji) or each.message.at >= self.floor)
        ]

    def see_asks(self, asks: Sequence[Ask], horizon: float) -> None:
        self.reacted = _from(self.reacted | {each.name for each in asks}, horizon)

    def sweep_is_due(self, now: float) -> bool:
        return self.sweep is None and now >= self.next_sweep_at

    def took_newest(self, page: Page, began: float, horizon: float, sweeping: bool) -> None:
        self.see(page.messages)
        if not page.more:
            self.sweep, self.reach, self.next_sweep_at = None, horizon, 0.0
            self.advance(began)
        elif sweeping:
            self.sweep, self.reach = Sweep(began, page.messages[0].ts, began), page.messages[0].at
        elif page.messages[0].at > self.read_at:  # More came than one peek holds.
            self.next_sweep_at = 0.0
        self.read_at = began

    def took_older(self, sweep: Sweep, page: Page, now: float) -> None:
        self.see(page.messages)
        if self.sweep is not sweep:
            return
        if page.more:
            self.sweep = Sweep(sweep.began, page.messages[0].ts, now, sweep.pages + 1)
        else:
            self.sweep, self.next_sweep_at = None, sweep.began + SWEEP_REST_SECONDS * sweep.pages
            self.advance(sweep.began)


class ThreadCursor(Cursor, array_like=True):
    followed_until: float = 0.0
    expected: float = 0.0  # This is the newest reply that is known to exist.
    reached: float = 0.0  # This is the newest that a finished read has accounted for.
    more: str = ""  # This is Slack's cursor, in the middle of a read.
    began: float = 0.0

    @property
    def is_behind(self) -> bool:
        return self.expected > self.reached or bool(self.more)

    def new_asks(self, asks: Sequence[Ask]) -> list[Ask]:
        recent = (each for each in asks if each.message.at >= self.floor)
        return [each for each in recent if each.name not in self.seen]

    def see_asks(self, asks: Sequence[Ask]) -> None:
        self.seen = self.seen | {each.name for each in self.new_asks(asks)}

    def took(self, page: Page, began: float, expected: float) -> None:
        """`expected` is as it stood when the call began: a later reply may not be on the page."""
        self.see(page.messages)
        if not self.more:
            self.began, self.reached = began, max(self.reached, expected)
        self.reached = max([self.reached, *(each.at for each in page.messages)])
        self.more, self.read_at = page.more, began
        if not page.more:
            self.advance(self.began)

    def is_spent(self, channel_floor: float) -> bool:
        """Whether to drop it: nobody follows it, and its channel will not bring it back."""
        quiet = not self.is_behind and self.reached < channel_floor
        return quiet and self.swept > self.followed_until


class Batch(Struct, array_like=True):
    """What the scan state knows of a batch of parked threads."""

    due_at: float  # None of its threads needs a call before this time.
    size: int


class ScanState(Struct, omit_defaults=True):
    """Any copy is safe to resume from, so overlapping ticks may overwrite each other's."""

    channels: dict[str, ChannelCursor] = {}
    threads: dict[str, ThreadCursor] = {}  # Past a few hundred, the quiet ones are parked.
    parked: dict[str, Batch] = {}
    unparked: dict[str, float] = {}  # Each of these batches has not been needed since that time.
    searches: dict[str, Cursor] = {}
    listed_at: float = 0.0
    listed_for: str = ""  # These are the settings that chose the channels.
    absent: dict[str, ChannelCursor] = {}  # These channels left the listing, and may be back.
    ticked_at: float = 0.0
    pruned_at: float = 0.0
    problems: dict[str, str] = {}  # By channel: Slack's refusal, until it can be read again.
    listing_problems: list[str] = []
    failing_since: dict[str, float] = {}  # By channel, or "" for their list: every read has failed.
    holds: dict[str, float] = {}  # By method: Slack asked for no call before this time.
    holds_saved_at: float = 0.0  # Like the holds, it is by the local clock.
    calls: dict[str, list[float]] = {}  # By method: the times of the last minute's calls.
    listened: bool = False

    @classmethod
    def load(cls, records: Records) -> ScanState:
        return records.get(KEY, cls) or cls()

    def save(self, records: Records) -> None:
        records.put(KEY, self)

    @property
    def thread_count(self) -> int:
        return len(self.threads) + sum(each.size for each in self.parked.values())

    def unread_since(self, now: float) -> float:
        """The time of the oldest message that a scan may yet turn up."""
        behind = (each for each in self.threads.values() if each.is_behind)
        return min((each.floor for each in (*self.channels.values(), *behind)), default=now)


def _from(names: set[str], oldest: float) -> set[str]:
    """Each name begins with its message's `ts`."""
    return {each for each in names if float(each.partition(" ")[0]) >= oldest}


def _version(message: Message) -> str:
    return f"{message.ts} {message.edited_ts}".strip()
