"""Deciding, as an alert is claimed, whether it gets an investigation or joins a recent one.

An investigation is a create-if-absent record, named by its hour and its alert's fingerprint, so
overlapping ticks agree on which alert has it. Each alert that joins leaves a record too, from which
the agent is told. Both are written before the claim, and may be written again after a crash.
"""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from slack_listener.alerts import likeness
from slack_listener.alerts.repeats import Repeats
from slack_listener.slack.message import Message
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Decision, Reason
from slack_listener.threads.thread import Result
from slack_listener.times import HOUR_SECONDS, hour

RECENT_SECONDS = HOUR_SECONDS  # Only this hour's records and the last's are searched.
TRIES = 3  # After an investigation fails, the next alert begins another, up to this many an hour.
_NOT_INVESTIGATED = (Result.FAILED, Result.TOO_OLD, Result.WITHDRAWN, Result.FOLDED)


class _Investigation(Struct, frozen=True):
    ts: str
    began_at: float


def is_alert(decision: Decision) -> bool:
    """A bot that calls on the agent by name is asking for an answer of its own."""
    return decision.from_bot and decision.reason in (Reason.BOT_POST, Reason.EVERY_MESSAGE)


class Folding:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._records = ledger.records
        self._repeats = Repeats(ledger.records)

    def fold(self, alert: Message, decision: Decision, now: float) -> Decision:
        """Record the alert as an investigation's start or as a repeat, and say which it is."""
        names = _names(alert)
        if not names:
            return decision
        recent = filter(None, (self._recent(name, alert.channel, now) for name in names))
        first = next(recent, "") or self._begin(names[-1], alert, now)
        if first == alert.ts:
            return decision
        number = self._repeats.add(ThreadKey(alert.channel, first), alert)
        return replace(decision, reason=Reason.REPEAT, investigation=first, repeat_number=number)

    def _recent(self, name: str, channel: str, now: float) -> str:
        """The `ts` of the alert whose investigation stands, or ""."""
        for at in (now, now - HOUR_SECONDS):
            found = self._last(name, channel, at)[1]
            if found and now - found.began_at < RECENT_SECONDS:
                return found.ts
        return ""

    def _begin(self, name: str, alert: Message, now: float) -> str:
        """Returns the `ts` of the alert that has the investigation, as another tick's may win."""
        while True:
            key, found = self._last(name, alert.channel, now)
            if found:
                return found.ts
            if self._records.create(key, _Investigation(alert.ts, now)):
                return alert.ts

    def _last(self, name: str, channel: str, at: float) -> tuple[str, _Investigation | None]:
        """That hour's investigation with its key, or else the key for a new one."""
        for number in range(TRIES):
            key = f"alert:{hour(at)}:{channel}:{name}:{number}"
            found = self._records.get(key, _Investigation)
            if found is None or not self._came_to_nothing(ThreadKey(channel, found.ts)):
                break
        return key, found

    def _came_to_nothing(self, key: ThreadKey) -> bool:
        results = [each.result for each in self._ledger.thread(key).outcomes]
        return bool(results) and all(each in _NOT_INVESTIGATED for each in results)


def rehearse(routed: Iterable[tuple[Message, Decision]]) -> list[Decision]:
    """One channel's decisions, as they would be had each alert been found as it was posted."""
    pairs, firsts = list(routed), dict[str, Message]()
    decisions = {message.ts: decision for message, decision in pairs}
    for alert, decision in sorted(pairs, key=lambda pair: pair[0].at):
        names = _names(alert) if is_alert(decision) else []
        known = (firsts[name] for name in names if name in firsts)
        first = next((each for each in known if alert.at - each.at < RECENT_SECONDS), None)
        if first:
            decisions[alert.ts] = replace(decision, reason=Reason.REPEAT, investigation=first.ts)
        elif names:
            firsts[names[-1]] = alert
    return [decisions[message.ts] for message, _ in pairs]


def _names(alert: Message) -> list[str]:
    """The names of the investigations that it may join. If it joins none, it begins the last.

    A recovery joins its alert's, but an alert that fires again must not join a recovery's.
    """
    name = likeness.fingerprint(alert)
    if not name:
        return []
    return [name, f"{name}-over"] if likeness.is_recovery(alert) else [name]
