"""Why one message was answered, or was not."""

from msgspec import Struct

from slack_listener.cli.listener import Listener
from slack_listener.cli.reports import attempts, health
from slack_listener.cli.reports.attempts import Attempt
from slack_listener.cli.terminal import when
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack.message import Message
from slack_listener.slack.permalink import Permalink
from slack_listener.sources.polling import parking
from slack_listener.threads.request import Decision, Reason

# These requests are not found by reading new messages.
_UNSEEN = {
    Reason.SCHEDULE: "The tick that posted it has yet to claim it, or its record was lost.",
    Reason.REACTION: (
        "No tick has taken the reaction. Polling sees one only within SLACK_THREAD_HORIZON_HOURS, "
        "and passes over those that older messages had when it first looked."
    ),
}


class Explanation(Struct, kw_only=True):
    channel: str
    ts: str
    author: str
    text: str | None  # None when Slack could not be asked, or the message is gone.
    taken: bool
    reason: Reason
    because: str
    reacted_by: str = ""  # The rules judged this person's trigger reaction, not the message.
    obstacle: str = ""  # Why a message that the rules would take has no record.
    attempts: list[Attempt] = []


def explain(listener: Listener, link: Permalink) -> Explanation:
    """What was recorded, if anything was. Otherwise what today's settings make of the message."""
    try:
        message = listener.fetch(link)
    except SetupError, Unavailable:
        found = _attempts(listener, link)
        if not found:
            raise
        return _recorded(link, found, found[0].author, None)
    # A link to a reply may leave out its thread.
    found = _attempts(listener, link._replace(thread=message.thread))
    if found:
        return _recorded(link, found, message.author, listener.excerpt(message))
    return _judged(listener, message)


def _attempts(listener: Listener, link: Permalink) -> list[Attempt]:
    return [each for each in attempts.in_thread(listener.ledger, link.thread) if each.ts == link.ts]


def _recorded(link: Permalink, found: list[Attempt], author: str, text: str | None) -> Explanation:
    first = found[0]
    return Explanation(
        channel=link.thread.channel,
        ts=link.ts,
        author=author,
        text=text,
        taken=True,
        reason=first.decision.reason,
        because=first.decision.because,
        attempts=found,
    )


def _judged(listener: Listener, message: Message) -> Explanation:
    decision, reacted_by = listener.decide(message), ""
    if listener.opens_scheduled_run(message):
        decision = Decision(Reason.SCHEDULE)
    elif not _is_wanted(decision):
        reacted_by, decision = listener.decide_reaction(message) or ("", decision)
    return Explanation(
        channel=message.channel,
        ts=message.ts,
        author=message.author,
        text=listener.excerpt(message),
        taken=_is_wanted(decision),
        reason=decision.reason,
        because=decision.because,
        reacted_by=reacted_by,
        obstacle=_obstacle(listener, message, decision.reason) if _is_wanted(decision) else "",
    )


def _is_wanted(decision: Decision) -> bool:
    return decision.taken or decision.reason is Reason.ALREADY_CLAIMED


def _obstacle(listener: Listener, message: Message, reason: Reason) -> str:
    ledger, channel = listener.ledger, message.channel
    forgotten_until = ledger.thread(message.thread).forgotten_until
    if message.at <= max(forgotten_until, ledger.forgotten_until(channel)):
        return "Records as old as this have been pruned, so it may well have been answered."
    if not listener.watches(channel):
        return (
            "This listener does not read its channel. See SLACK_CHANNEL_IDS, SLACK_CHANNEL_SCOPE"
            " and SLACK_DIRECT_MESSAGES."
        )
    found = health.gather(listener)
    if found.paused:
        return "The listener is paused. `resume` starts it again."
    return (
        health.schedule_problem(found) or _UNSEEN.get(reason) or _scan_obstacle(listener, message)
    )


def _scan_obstacle(listener: Listener, message: Message) -> str:
    scan, channel = listener.scan, message.channel
    if channel in scan.problems:
        return f"The last tick could not read its channel. {scan.problems[channel]}"
    cursor = scan.channels.get(channel)
    if cursor and message.at < cursor.start:
        return (
            f"It is older than {when(cursor.start)}, where this channel's first scan began"
            " (SLACK_POLL_LOOKBACK_MINUTES). Ask again."
        )
    threads = parking.all_threads(listener.records, scan) if message.is_reply else {}
    thread = threads.get(str(message.thread))
    is_buried = message.at - float(message.thread_ts) > listener.settings.horizon_seconds
    if cursor and is_buried and not thread:
        return "Its thread is older than SLACK_THREAD_HORIZON_HOURS. Ask in a new thread."
    reading = thread if thread and (is_buried or thread.is_behind) else cursor
    if reading is None or reading.swept < message.at:
        return "No tick has read that far yet. `doctor` says how long that can take."
    return (
        "A tick read it and did not take it. The settings or the message have changed since, or"
        " it is Slack's second copy of a request. Ask again."
    )
