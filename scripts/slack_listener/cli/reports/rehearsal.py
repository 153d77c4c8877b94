"""Routing recent messages as if none had been answered yet."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from msgspec import Struct
from tenacity import RetryCallState, Retrying, retry_if_exception_type

from slack_listener import background
from slack_listener.alerts import folding
from slack_listener.cli.listener import Listener
from slack_listener.cli.reports import schedules
from slack_listener.cli.reports.schedules import Planned
from slack_listener.cli.terminal import complain
from slack_listener.errors import Unavailable
from slack_listener.slack import permalink, search
from slack_listener.slack.client import Refused, Throttled
from slack_listener.slack.message import Message, Page
from slack_listener.slack.reading import Reader
from slack_listener.sources.polling import parking
from slack_listener.thread_key import ThreadKey
from slack_listener.threads import following, turns
from slack_listener.threads.request import Decision, Origin, Reason, Request
from slack_listener.threads.thread import Result, Thread

_UNSHOWN = (Reason.OWN_POST, Reason.HOUSEKEEPING)


class Routed(Struct):
    channel: str
    ts: str
    thread_ts: str
    link: str
    author: str
    text: str
    taken: bool
    reason: Reason
    because: str
    is_reaction: bool  # Then `author` has reacted to the message, which may be listed twice.


class _Judged(NamedTuple):
    message: Message
    decision: Decision
    asker: str
    is_reaction: bool = False


class Rehearsal(Struct):
    since: float
    messages: list[Routed]  # The listener's own posts and Slack's housekeeping are left out.
    schedules: list[Planned]  # A tick would run, end or set these now.
    problems: list[str]


def rehearse(listener: Listener, since: float) -> Rehearsal:
    followed = [
        ThreadKey.parse(key) for key in parking.all_threads(listener.records, listener.scan)
    ]
    elsewhere: dict[str, set[ThreadKey]] = {each: set() for each in listener.channels}
    for key in (*followed, *_searched(listener, since)):
        if listener.watches(key.channel):
            elsewhere.setdefault(key.channel, set()).add(key)
    result = Rehearsal(since, [], [], list(listener.watched.problems))
    result.schedules += schedules.rehearse(listener, result.problems)
    reader = _WaitingReader(listener.slack.client, listener.clock, listener.settings)

    def read(channel: str) -> None:
        judged: list[_Judged] = []
        try:
            for messages in _threads(listener, reader, channel, since, elsewhere[channel]):
                judged += _replay(listener, messages)
        except (Refused, Unavailable) as error:
            result.problems.append(f"Cannot read {channel}. {error}")
        recent = (each for each in _folded(judged) if each.message.at >= since)
        shown = (each for each in recent if each.decision.reason not in _UNSHOWN)
        result.messages.extend([_routed(listener, each) for each in shown])

    background.map_all("rehearsal", read, elsewhere)
    result.messages.sort(key=lambda each: (each.channel, each.thread_ts, each.ts))
    return result


def _searched(listener: Listener, since: float) -> Iterator[ThreadKey]:
    settings, slack = listener.settings, listener.slack
    if settings.searches:
        for query in search.queries(slack.directory.me, settings.all_phrases):
            yield from (each.thread for each in search.matches(slack.client, query, since))


def _threads(
    listener: Listener, reader: Reader, channel: str, since: float, elsewhere: set[ThreadKey]
) -> Iterator[list[Message]]:
    """Each thread that may have a recent message, whole. History does not show `elsewhere`."""
    oldest, unread = since - listener.settings.horizon_seconds, set(elsewhere)
    pages = reader.history_pages(channel, oldest) if channel in listener.channels else ()
    for message in (each for page in pages for each in page.messages):
        if message.is_reply:  # It is a broadcast, which its thread has too.
            continue
        unread.discard(message.thread)
        if float(message.latest_reply or 0) >= since:
            yield reader.thread(message.thread)
        elif message.at >= since - folding.RECENT_SECONDS:  # An alert may repeat an earlier one.
            yield [message]
    yield from map(reader.thread, unread)


class _WaitingReader(Reader):
    """A tick would put a read off. Here a person is waiting for the whole answer."""

    def _in_budget(self, method: str, read: Callable[[], Page]) -> Page:
        throttled = retry_if_exception_type(Throttled)
        retrying = Retrying(retry=throttled, wait=_retry_after, sleep=_wait)
        return retrying(super()._in_budget, method, read)


def _retry_after(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return error.retry_seconds if isinstance(error, Throttled) else 0


def _wait(seconds: float) -> None:
    if seconds > 5:
        complain(f"Waiting {seconds:.0f} s for Slack's rate limit.")
    time.sleep(max(0, seconds))


def _replay(listener: Listener, messages: list[Message]) -> Iterator[_Judged]:
    """Judge a thread from its start, as earlier messages decide which later ones are follow-ups."""
    thread = Thread(ThreadKey("", ""))
    follow_seconds = listener.settings.follow_seconds
    for message in messages:
        if listener.opens_scheduled_run(message):
            own = Decision(Reason.SCHEDULE)
        else:
            view = partial(following.view, thread, (), follow_seconds=follow_seconds)
            own = listener.decide(message, view)
        reaction = listener.decide_reaction(message)
        judged = [_Judged(message, own, message.author)] if own.taken or not reaction else []
        judged += [_Judged(message, reaction[1], reaction[0], is_reaction=True)] if reaction else []
        for each in judged:
            if each.decision.taken:
                thread = _after(thread, message, each.decision)
            yield each


def _folded(judged: list[_Judged]) -> list[_Judged]:
    """One channel's messages, with each alert that repeats an earlier one shown as such."""
    posted = [each for each in judged if not each.is_reaction]
    decisions = folding.rehearse((each.message, each.decision) for each in posted)
    return [
        *(each._replace(decision=folded) for each, folded in zip(posted, decisions, strict=True)),
        *(each for each in judged if each.is_reaction),
    ]


def _routed(listener: Listener, judged: _Judged) -> Routed:
    message, decision = judged.message, judged.decision
    return Routed(
        channel=message.channel,
        ts=message.ts,
        thread_ts=message.thread_ts,
        link=permalink.build(listener.slack.directory.me.url, message.thread, message.ts),
        author=judged.asker,
        text=listener.excerpt(message),
        taken=decision.taken,
        reason=decision.reason,
        because=decision.because,
        is_reaction=judged.is_reaction,
    )


def _after(thread: Thread, message: Message, decision: Decision) -> Thread:
    """The thread as it would be once the request was answered."""
    request = Request(message.ts, Origin.MESSAGE, message, decision, message.at)
    thread = turns.finish(
        following.notice(thread, request, message.at), [request], Result.ANSWERED, (), message.at
    )
    return turns.forget_old_outcomes(thread, message.at)
