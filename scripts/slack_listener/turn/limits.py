"""Caps on spending, and on how often one person may start a turn."""

from slack_listener.agent.events import Cause, Usage
from slack_listener.threads.leased import Desk
from slack_listener.threads.thread import Request, Turn


def charge(desk: Desk, turn: Turn, conversation_total: Usage) -> None:
    added = conversation_total.since(desk.thread.conversation_usage)
    turn.usage += added
    desk.thread.conversation_usage = conversation_total
    if added != Usage():
        desk.services.ledger.spending.record(desk.key.channel, turn, added, desk.now())


def over_budget(desk: Desk, turn_usage: Usage) -> Cause | None:
    settings = desk.settings
    if turn_usage.reaches(Usage(settings.turn_budget_usd, settings.turn_budget_tokens)):
        return Cause.TURN_BUDGET
    today = desk.services.ledger.spending.in_channel(desk.now(), desk.key.channel)
    if today.reaches(Usage(settings.daily_budget_usd, settings.daily_budget_tokens)):
        return Cause.DAILY_BUDGET
    return None


def is_over_hourly_limit(desk: Desk, request: Request) -> bool:
    """If it is not, it now counts towards that limit."""
    rates, limit = desk.services.ledger.rates, desk.settings.requests_per_hour
    if request.retry or rates.count(request.message) <= limit:
        return False
    rates.discount(request.message)  # Or a steady flood would never get a turn again.
    return True
