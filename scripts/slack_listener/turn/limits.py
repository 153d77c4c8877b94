"""Caps on spending, and on how often one person may start a turn."""

import math
from functools import partial

from slack_listener.agent.events import Cause, Usage
from slack_listener.clock import Clock
from slack_listener.settings import Settings
from slack_listener.threads import turns
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Origin, Request
from slack_listener.threads.spending import Spend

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

    def charge(self, conversation_total: Usage, user: str, model: str) -> None:
        """The agent reports its total again in every session, so a lost charge is made up for."""
        leased, now = self._leased, self._clock.now()
        charged = turns.turn_of(turns.charge(leased.thread, conversation_total, now))
        if charged != leased.turn:
            spend = partial(Spend.of, channel=leased.key.channel, user=user, model=model)
            leased.stage_spending(spend(leased.turn), spend(charged))
            self._spent_today += charged.usage.since(leased.turn.usage)
            leased.stage(turns.charge, conversation_total, now)

    def over_budget(self) -> Cause | None:
        if self._turn_usage.reaches(self._turn_cap):
            return Cause.TURN_BUDGET
        if self._clock.steady() - self._listed_at > LISTING_SECONDS:
            self._spent_today = self._spending.in_channel(
                self._clock.now(), self._leased.key.channel, self._leased.unsaved_spending
            )
            self._listed_at = self._clock.steady()
        return Cause.DAILY_BUDGET if self._spent_today.reaches(self._daily_cap) else None

    def allowance(self) -> Usage:
        """What the turn may still spend, as far as is known without a call."""
        of_turn = self._turn_cap.since(self._turn_usage)
        of_day = self._daily_cap.since(self._spent_today)
        return Usage(min(of_turn.usd, of_day.usd), min(of_turn.tokens, of_day.tokens))

    def take_hourly_turn(self, request: Request) -> bool:
        """Use one of its author's turns for the hour. Returns False if none is left."""
        if request.origin is Origin.RETRY or self._rates.note_turn(request) <= self._per_hour:
            return True
        self._rates.drop_turn(request)  # A steady flood must get a turn again some time.
        return False

    def note_refusal(self, request: Request) -> bool:
        """Returns whether it is its author's first in that hour of the clock."""
        return self._rates.note_refusal(request)

    @property
    def _turn_usage(self) -> Usage:
        turn = self._leased.thread.turn
        return turn.usage if turn else Usage()
