"""What turns have cost over the months. Once a day is over, its turns' keys become its totals."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import batched, groupby

from msgspec import Struct

from slack_listener.state.pages import Pages
from slack_listener.state.records import Records
from slack_listener.threads import spending
from slack_listener.times import DAY_SECONDS, HOUR_SECONDS, day

KEY_KIND = "stored-usage"
KEPT_SECONDS = 400 * DAY_SECONDS  # This is more than any 13 months.
SETTLING_SECONDS = HOUR_SECONDS  # A day's last charges may be saved after midnight.
DELETED_AT_ONCE = 80


class Totals(Struct, frozen=True, array_like=True, gc=False):
    turns: int = 0
    microdollars: int = 0
    tokens: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0

    def __add__(self, other: Totals) -> Totals:
        return Totals(
            self.turns + other.turns,
            self.microdollars + other.microdollars,
            self.tokens + other.tokens,
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
        )


class Day(Struct):
    """One day's totals, split in three ways. An unknown user or model is ""."""

    users: dict[str, Totals] = {}
    channels: dict[str, Totals] = {}
    models: dict[str, Totals] = {}

    @property
    def whole(self) -> Totals:
        return sum(self.models.values(), Totals())


type Days = dict[str, Day]


class UsageHistory:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._months: Pages[Days] = Pages(records, KEY_KIND, dict[str, Day], _merge)

    def since(self, at: float) -> Days:
        """Every UTC day from that of `at` on which anything was spent, oldest first."""
        # The turns' keys are listed first, so that any that go meanwhile are found in the totals.
        recent = {date: _add_up(keys) for date, keys in self._unsummed().items()}
        stored = [page for pages in self._months.read(_month(day(at))) for page in pages]
        days = _merge([recent, *stored])
        return {date: days[date] for date in sorted(days) if date >= day(at)}

    def upkeep(self, now: float) -> Iterator[Callable[[], None]]:
        """A turn's key is only ever deleted by a call that stores its day's totals."""
        for date, keys in self._unsummed().items():
            if date < day(now - SETTLING_SECONDS):
                page = {date: _add_up(keys)}
                store = partial(self._records.put, self._months.new_key(_month(date), page), page)
                yield from (
                    partial(store, deleting=each)
                    for each in batched(keys, DELETED_AT_ONCE, strict=False)
                )
        yield from self._months.upkeep(_month(day(now - KEPT_SECONDS)))

    def _unsummed(self) -> dict[str, list[str]]:
        keys = self._records.keys(f"{spending.KEY_KIND}:")
        return {date: list(found) for date, found in groupby(keys, lambda key: key.split(":")[1])}


def _add_up(keys: Iterable[str]) -> Day:
    found = Day()
    for spend in spending.latest(keys):
        usage = spend.usage
        totals = Totals(
            int(spend.is_first_day),
            round(usage.usd * 1e6),
            usage.tokens,
            usage.input_tokens,
            usage.cached_tokens,
        )
        for split, name in (
            (found.users, spend.user),
            (found.channels, spend.channel),
            (found.models, spend.model),
        ):
            split[name] = split.get(name, Totals()) + totals
    return found


def _merge(pages: list[Days]) -> Days:
    """A day that is added up again after some of its keys have gone comes out smaller."""
    days = [each for page in pages for each in page.items()]
    return dict(sorted(days, key=lambda each: (each[1].whole.tokens, each[1].whole.microdollars)))


def _month(date: str) -> str:
    return date[: len("2000-01")]
