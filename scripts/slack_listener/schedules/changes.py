"""Setting and ending schedules, within their limits and on the audit record."""

from slack_listener import logs
from slack_listener.audit.entry import Kind
from slack_listener.schedules import wording
from slack_listener.schedules.schedule import (
    MOST_FOR_PERSON,
    MOST_IN_CHANNEL,
    Ending,
    Schedule,
)
from slack_listener.schedules.store import Schedules
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Request


def add_for_person(ledger: Ledger, schedule: Schedule, next_at: int) -> tuple[Schedule, int]:
    """It is safe to repeat, and returns what is stored. Past a limit it raises ValueError."""
    others = []
    for each, progress in Schedules(ledger.records).in_channel(schedule.channel):
        if each.id == schedule.id:
            return each, progress.next_at
        if not each.is_declared:
            others.append(each)
    if len(others) >= MOST_IN_CHANNEL:
        raise ValueError(f"A channel may have {MOST_IN_CHANNEL} schedules. Cancel one first.")
    if sum(each.user == schedule.user for each in others) >= MOST_FOR_PERSON:
        raise ValueError(f"A person may have {MOST_FOR_PERSON} schedules here. Cancel one first.")
    return add(ledger, schedule, next_at), next_at


def add(ledger: Ledger, schedule: Schedule, next_at: int) -> Schedule:
    added = Schedules(ledger.records).add(schedule, next_at)
    record_setting(ledger, added)
    logs.info("schedule_set", channel=added.channel, number=added.number, next_at=next_at)
    return added


def record_setting(ledger: Ledger, schedule: Schedule) -> None:
    timing = f"{schedule.cron}, {schedule.zone}" if schedule.cron else "once"
    detail = f"set schedule {schedule.number} ({timing}): {schedule.prompt}"
    user = "" if schedule.is_declared else schedule.user
    _record(ledger, schedule, user, "set", detail)


def cancel(ledger: Ledger, request: Request, number: int) -> Schedule:
    """It is safe to repeat. If the request cannot cancel it, this raises ValueError."""
    store = Schedules(ledger.records)
    schedule = store.get(request.message.channel, number)
    if schedule is None or (schedule.ending and schedule.cancelled_by != request.id):
        raise ValueError(wording.unknown(number))
    if schedule.is_declared:
        raise ValueError(wording.declared(number))
    record_ending(ledger, schedule, Ending.CANCELLED, request.message.user)
    store.end(schedule, Ending.CANCELLED, request.id)
    return schedule


def end(ledger: Ledger, schedule: Schedule, ending: Ending) -> None:
    store = Schedules(ledger.records)
    record_ending(ledger, schedule, ending)
    store.end(schedule, ending)
    store.clear(schedule.channel, schedule.number)


def record_ending(ledger: Ledger, schedule: Schedule, ending: Ending, user: str = "") -> None:
    detail = f"ended schedule {schedule.number} ({ending.replace('_', ' ')})"
    _record(ledger, schedule, user, ending, detail)
    logs.info("schedule_ended", channel=schedule.channel, number=schedule.number, why=ending)


def _record(ledger: Ledger, schedule: Schedule, user: str, change: str, detail: str) -> None:
    """The same schedule can be set again after it has ended, and then has a new number."""
    thread = ThreadKey(schedule.channel, schedule.thread_ts)
    once = f"{change}:{schedule.id}:{schedule.number}"
    ledger.audit.record(user, thread, Kind.SCHEDULE, detail, once=once)
