"""What each recent turn has cost.

Many holders write at once and no counter is atomic, so each turn has a key of its own for each
UTC day, with the figures in its name. One listing then adds them up.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from slack_listener.agent.events import Usage
from slack_listener.state.records import Records
from slack_listener.threads.thread import Turn
from slack_listener.times import day

KEY_KIND = "spend"
MODEL_CHARACTERS = 100  # The runner allows a key 255.


class Spend(NamedTuple):
    """What one turn cost on one day."""

    day: str
    channel: str
    request: str
    usage: Usage
    user: str = ""
    model: str = ""
    is_first_day: bool = True

    @classmethod
    def of(cls, turn: Turn, channel: str, user: str, model: str) -> Spend:
        usage = turn.last_day_usage
        is_first_day = usage.tokens == turn.usage.tokens
        return cls(turn.last_day, channel, turn.requests[0], usage, user, model, is_first_day)

    @classmethod
    def parse(cls, key: str) -> Spend:
        _, date, channel, turn, microdollars, tokens = key.split(":")
        request, *details = turn.split(",")
        # An earlier release wrote no details.
        user, model, is_first_day, sent, cached = details or ("", "", "1", "0", "0")
        usage = Usage(int(microdollars) / 1e6, int(tokens), int(sent), int(cached))
        return cls(
            date, channel, request, usage, user, model.replace("~", ":"), is_first_day == "1"
        )

    @property
    def key(self) -> str:
        usage = self.usage
        model = re.sub(r"[^\w./@~-]", "_", self.model.replace(":", "~"), flags=re.ASCII)
        details = (
            *(self.request, self.user, model[:MODEL_CHARACTERS], int(self.is_first_day)),
            *(usage.input_tokens, usage.cached_tokens),
        )
        figures = f"{round(usage.usd * 1e6)}:{usage.tokens}"
        return f"{KEY_KIND}:{self.day}:{self.channel}:{','.join(map(str, details))}:{figures}"


class Spending:
    def __init__(self, records: Records) -> None:
        self._records = records

    def in_channel(self, at: float, channel: str, unsaved: Iterable[str] = ()) -> Usage:
        """What the channel spent on the UTC day of `at`, counting keys that are yet to be saved."""
        prefix = f"{KEY_KIND}:{day(at)}:{channel}:"
        keys = [*self._records.keys(prefix), *(key for key in unsaved if key.startswith(prefix))]
        return sum((each.usage for each in latest(keys)), Usage())

    def by_channel(self, at: float) -> dict[str, Usage]:
        totals: dict[str, Usage] = {}
        for each in latest(self._records.keys(f"{KEY_KIND}:{day(at)}:")):
            totals[each.channel] = totals.get(each.channel, Usage()) + each.usage
        return totals


def latest(keys: Iterable[str]) -> list[Spend]:
    """Each turn's last figure for each day. A fault can leave an earlier one beside it."""
    found = sorted(map(Spend.parse, keys), key=lambda each: each.usage.tokens)
    return list({(each.day, each.channel, each.request): each for each in found}.values())
