"""A listener's state at a glance. Only threads with open claims or recent failures are read."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from msgspec import Struct

from slack_listener.agent.events import Usage
from slack_listener.cli.listener import Listener
from slack_listener.cli.reports import attempts
from slack_listener.cli.reports.attempts import Attempt, Phase
from slack_listener.threads import wording
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.thread import Result
from slack_listener.times import DAY_SECONDS

STALE_SECONDS = 660  # Two periods of the slowest schedule, push mode's, and a minute.
THREADS_READ = 200


class ChannelHealth(Struct):
    channel: str
    lag_seconds: float | None  # Since it was last read to the end. None if it is not scanned.
    spent_today: Usage
    problem: str


class Health(Struct):
    state: str
    now: float
    paused: bool
    listening: bool
    last_tick_at: float | None
    channels: list[ChannelHealth]
    unfinished: list[Attempt]
    failed: list[Attempt]  # In the last day, and not retried since.
    threads_left_out: int
    problems: list[str]


def gather(listener: Listener) -> Health:
    ledger, now = listener.ledger, listener.clock.now()
    progress, spent = ledger.progress(), ledger.spending.by_channel(now)
    lags = {key: max(0, now - each.swept) for key, each in progress.channels.items()}
    found, left_out = _recent_attempts(ledger, now)
    latest = {each.link: each for each in found}.values()
    health = Health(
        state=listener.where,
        now=now,
        paused=ledger.header().paused,
        listening=ledger.leases.is_held("listen"),
        last_tick_at=progress.ticked_at or None,
        channels=[
            ChannelHealth(
                key, lags.get(key), spent.get(key, Usage()), progress.problems.get(key, "")
            )
            for key in sorted({*lags, *spent})
        ],
        unfinished=[each for each in found if each.phase is not Phase.FINISHED],
        failed=[
            each
            for each in latest
            if each.result is Result.FAILED and now - (each.finished_at or 0) < DAY_SECONDS
        ],
        threads_left_out=left_out,
        problems=[],
    )
    health.problems = list(_problems(health))
    return health


def schedule_problem(health: Health) -> str:
    if health.paused or health.listening:
        return ""
    if health.last_tick_at is None:
        return "No tick has run yet. Schedule one with `cron install`; for the runner, `deploy`."
    if (age_seconds := health.now - health.last_tick_at) > STALE_SECONDS:
        return (
            f"No tick has finished for {wording.duration(age_seconds)}. Check that cron is"
            " running and has the line (`crontab -l`), then run one tick by hand to see its error."
        )
    return ""


def _recent_attempts(ledger: Ledger, now: float) -> tuple[list[Attempt], int]:
    """With the number of threads that were not read."""
    failed = [key for at in (now, now - DAY_SECONDS) for key in ledger.failed_threads(at)[::-1]]
    keys = list(dict.fromkeys([*ledger.open_claims(), *failed]))
    with ThreadPoolExecutor(8) as pool:
        by_thread = pool.map(partial(attempts.in_thread, ledger), keys[:THREADS_READ])
        return [each for found in by_thread for each in found], len(keys[THREADS_READ:])


def _problems(health: Health) -> Iterator[str]:
    if problem := schedule_problem(health):
        yield problem
    for channel in health.channels:
        if channel.problem:
            yield f"Cannot read {channel.channel}. {channel.problem}"
    for attempt in health.unfinished:
        if attempt.delivery_problem:
            yield f"Cannot post for {attempt.link}. {attempt.delivery_problem}"
