"""A listener's state at a glance. Only threads with open claims or recent failures are read."""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct

from slack_listener import background
from slack_listener.agent.events import Usage
from slack_listener.cli.listener import Listener
from slack_listener.cli.reports import attempts, schedules
from slack_listener.cli.reports.attempts import Attempt, Phase
from slack_listener.cli.reports.schedules import Fate, Planned
from slack_listener.sources.polling.cursors import ScanState
from slack_listener.threads import wording
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.thread import Result
from slack_listener.times import DAY_SECONDS

STALE_SECONDS = 660  # This is two periods of the slowest schedule, push mode's, and a minute.
THREADS_READ = 200


class ChannelHealth(Struct):
    channel: str
    lag_seconds: float | None  # It was last read to the end this long ago, if it is scanned.
    spent_today: Usage
    problem: str


class Health(Struct):
    state: str
    confinement: str
    now: float
    paused: bool
    listening: bool
    last_tick_at: float | None
    channels: list[ChannelHealth]
    unfinished: list[Attempt]
    failed: list[Attempt]  # These failed in the last day, and were not retried since.
    threads_left_out: int
    schedules: list[Planned]
    schedule_count: int
    problems: list[str]


def gather(listener: Listener, confinement: str = "") -> Health:
    ledger, now = listener.ledger, listener.clock.now()
    scan, spent = listener.scan, ledger.spending.by_channel(now)
    lags = {key: max(0, now - each.swept) for key, each in scan.channels.items()}
    found, left_out = _recent_attempts(ledger, now)
    latest = {each.link: each for each in found}.values()
    planned, schedule_count = schedules.upcoming(listener)
    health = Health(
        state=listener.where,
        confinement=confinement,
        now=now,
        paused=ledger.header().paused,
        listening=ledger.leases.is_held("listen"),
        last_tick_at=scan.ticked_at or None,
        channels=[
            ChannelHealth(
                key, lags.get(key), spent.get(key, Usage()), _read_problem(scan, key, now)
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
        schedules=planned,
        schedule_count=schedule_count,
        problems=[],
    )
    health.problems = list(_problems(health, scan))
    return health


def schedule_problem(health: Health) -> str:
    if health.paused or (health.listening and health.last_tick_at is None):
        return ""
    if health.last_tick_at is None:
        return "No tick has run yet. Schedule one with `cron install`; for the runner, `deploy`."
    age_seconds = health.now - health.last_tick_at
    if age_seconds > STALE_SECONDS and health.listening:
        return (
            f"A tick is listening, but has read nothing for {wording.duration(age_seconds)}. End"
            " it (its pid is in the log), and the next one takes over."
        )
    if age_seconds > STALE_SECONDS:
        return (
            f"No tick has finished for {wording.duration(age_seconds)}. Check that cron is"
            " running and has the line (`crontab -l`), then run one tick by hand to see its error."
        )
    return ""


def _recent_attempts(ledger: Ledger, now: float) -> tuple[list[Attempt], int]:
    """The attempts, and the number of threads that were not read."""
    failed = [key for at in (now, now - DAY_SECONDS) for key in ledger.failed_threads(at)[::-1]]
    keys = list(dict.fromkeys([*ledger.open_claims(), *failed]))
    by_thread = background.map_all(
        "status", partial(attempts.in_thread, ledger), keys[:THREADS_READ]
    )
    return [each for found in by_thread for each in found], len(keys[THREADS_READ:])


def _read_problem(scan: ScanState, target: str, now: float) -> str:
    """A refusal counts at once, and a passing fault once it has lasted."""
    failing_seconds = now - scan.failing_since.get(target, now)
    lasting = f"Every read has failed for {wording.duration(failing_seconds)}. See the log."
    return scan.problems.get(target) or (lasting if failing_seconds > STALE_SECONDS else "")


def _problems(health: Health, scan: ScanState) -> Iterator[str]:
    yield from filter(None, [schedule_problem(health), *scan.listing_problems])
    listing_problem = _read_problem(scan, "", health.now)
    if listing_problem:
        yield f"Cannot read the list of channels. {listing_problem}"
    for channel in health.channels:
        if channel.problem:
            yield f"Cannot read {channel.channel}. {channel.problem}"
    for attempt in health.unfinished:
        if attempt.delivery_problem:
            yield f"Cannot post for {attempt.link}. {attempt.delivery_problem}"
    for schedule in health.schedules:
        if schedule.fate is Fate.STOPPED:
            yield (
                f"Schedule {schedule.number} of {schedule.channel} has stopped, and `audit` says "
                "why. A change to it in the channel file starts it again."
            )
