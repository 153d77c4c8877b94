"""Caps on spending, and on how often one person may start a turn."""

import math

from slack_listener.agent.events import Cause, Usage
from slack_listener.clock import Clock
from slack_listener.settings import Settings
from slack_listener.threads import turns
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Origin, Request

LISTING_SECONDS = 1  # What the channel's other turns have spent is read at most this often.


class Limits:
    def __init__(
        self, leased: LeasedThread, ledger: Ledger, settings: Settings, clock: Clock
    ) -> None:
        self._leased = leased
        self._spending = ledger.spending
        self._rates = ledger.rates
        self._clock = clock
        self._turn_cap = Usage(settings.turn_budget_usd, settings.turn_budget_tokens)
        self._daily_cap = Usage(settings.daily_budget_usd, settings.daily_budget_tokens)
        self._per_hour = settings.requests_per_hour
        self._spent_today = Usage()
        self._listed_at = -math.inf

    def charge(self, conversation_total: Usage) -> None:
        """The agent reports its total again in every session, so a lost charge is made up for."""
        leased, now = self._leased, self._clock.now()
        charged = turns.turn_of(turns.charge(leased.thread, conversation_total, now))
        if charged != leased.turn:
            self._spending.record(leased.key.channel, leased.turn, charged)
            self._spent_today += charged.usage.since(leased.turn.usage)
            leased.stage(turns.charge, conversation_total, now)

    def over_budget(self) -> Cause | None:
        if self._turn_usage.reaches(self._turn_cap):
            return Cause.TURN_BUDGET
        if self._clock.steady() - self._listed_at > LISTING_SECONDS:
            self._spent_today = self._spending.in_channel(
                self._clock.now(), self._leased.key.channel
            )
            self._listed_at = self._clock.steady()
        return Cause.DAILY_BUDGET if self._spent_today.reaches(self._daily_cap) else None

    def allowance(self) -> Usage:
        """What the turn may still spend, as far as is known without a call."""
        of_turn = self._turn_cap.since(self._turn_usage)
        of_day = self._daily_cap.since(self._spent_today)
        return Usage(min(of_turn.usd, of_day.usd), min(of_turn.tokens, of_day.tokens))

    def is_over_hourly_limit(self, request: Request) -> bool:
        """If it is not, it now counts towards that limit."""
        if request.origin is Origin.RETRY or self._rates.count(request.message) <= self._per_hour:
            return False
        self._rates.discount(request.message)  # A steady flood must get a turn again some time.
        return True

    def is_first_refusal(self, request: Request) -> bool:
        return self._rates.is_first_refusal(request.message)

    @property
    def _turn_usage(self) -> Usage:
        turn = self._leased.thread.turn
        return turn.usage if turn else Usage()
