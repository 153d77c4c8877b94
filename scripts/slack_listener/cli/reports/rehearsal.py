"""Routing recent messages as if none had been answered yet."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from msgspec import Struct
from tenacity import RetryCallState, Retrying, retry_if_exception_type

from slack_listener import background
from slack_listener.cli.listener import Listener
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


class Rehearsal(Struct):
    since: float
    messages: list[Routed]  # Without the listener's own posts and Slack's housekeeping.
    problems: list[str]


def rehearse(listener: Listener, since: float) -> Rehearsal:
    followed = [
        ThreadKey.parse(key) for key in parking.all_threads(listener.records, listener.scan)
    ]
    elsewhere: dict[str, set[ThreadKey]] = {each: set() for each in listener.channels}
    for key in (*followed, *_searched(listener, since)):
        if listener.watches(key.channel):
            elsewhere.setdefault(key.channel, set()).add(key)
    result = Rehearsal(since, [], list(listener.watched.problems))
    reader = _WaitingReader(listener.slack.client, listener.clock, listener.settings)

    def read(channel: str) -> None:
        try:
            for messages in _threads(listener, reader, channel, since, elsewhere[channel]):
                result.messages.extend(list(_replay(listener, messages, since)))
        except (Refused, Unavailable) as error:
            result.problems.append(f"Cannot read {channel}. {error}")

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
        if message.is_reply:  # A broadcast: its thread has it too.
            continue
        unread.discard(message.thread)
        if float(message.latest_reply or 0) >= since:
            yield reader.thread(message.thread)
        elif message.at >= since:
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


def _replay(listener: Listener, messages: list[Message], since: float) -> Iterator[Routed]:
    """From the thread's start, as earlier messages decide whether later ones are follow-ups."""
    thread = Thread(ThreadKey("", ""))
    follow_seconds = listener.settings.follow_seconds
    for message in messages:
        view = partial(following.view, thread, (), follow_seconds=follow_seconds)
        decision = listener.decide(message, view)
        if decision.taken:
            thread = _after(thread, message, decision)
        if message.at >= since and decision.reason not in (Reason.OWN_POST, Reason.HOUSEKEEPING):
            yield Routed(
                channel=message.channel,
                ts=message.ts,
                thread_ts=message.thread_ts,
                link=permalink.build(listener.slack.directory.me.url, message.thread, message.ts),
                author=message.author,
                text=listener.excerpt(message),
                taken=decision.taken,
                reason=decision.reason,
                because=decision.because,
            )


def _after(thread: Thread, message: Message, decision: Decision) -> Thread:
    """The thread as it would be once the request was answered."""
    request = Request(message.ts, Origin.MESSAGE, message, decision, message.at)
    thread = turns.finish(
        following.notice(thread, request, message.at), [request], Result.ANSWERED, (), message.at
    )
    return turns.forget_old_outcomes(thread, message.at)
