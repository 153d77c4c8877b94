"""Data that only grows, kept in few keys although many write it at once.

A page is written under a new key and never changed. It is deleted only when a page that holds all
of it has been written, so neither a race nor a crash can lose anything. Either can leave a second
copy, which readers must pass over.
"""

import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched, groupby

import msgspec

from slack_listener import background
from slack_listener.state.records import Records
from slack_listener.state.store import SMALL_BYTES

FULL_BYTES = 1_000_000  # A page of this size is not merged again.
MERGED_AT_ONCE = 50
PERIODS_AT_ONCE = 4  # They are read side by side, as the store may be far away.


class Pages[T]:
    """Its keys are `KIND:PERIOD:NAME:BYTES`, where a period is a date or the start of one."""

    def __init__(
        self, records: Records, kind: str, shape: type[T], merge: Callable[[list[T]], object]
    ) -> None:
        self._records = records
        self._kind = kind
        self._shape = shape
        self._merge = merge

    def new_key(self, period: str, page: object) -> str:
        # A page sorts after those that it replaces, so a listing in several calls cannot miss both.
        name = f"{time.time_ns():x}{uuid.uuid4().hex[:8]}"
        return f"{self._kind}:{period}:{name}:{len(msgspec.json.encode(page))}"

    def add(self, period: str, page: object) -> None:
        self._records.put(self.new_key(period, page), page)

    def read(self, first_period: str) -> Iterator[list[T]]:
        """The pages of each period from this one on, oldest period first."""
        wanted = (each for each in self._by_period().items() if each[0] >= first_period)
        for periods in batched(wanted, PERIODS_AT_ONCE, strict=False):
            yield from background.map_all("pages", lambda each: self._read_period(*each), periods)

    def upkeep(self, first_period: str) -> Iterator[Callable[[], None]]:
        """The steps that delete earlier periods, and merge the pages of each later one."""
        for period, keys in self._by_period().items():
            if period < first_period:
                yield from (partial(self._records.delete, key) for key in keys)
                continue
            unfilled = [key for key in keys if _size(key) < FULL_BYTES]
            for batch in _batches(unfilled):
                if len(batch) > 1:
                    yield partial(self._replace, period, batch)

    def _by_period(self) -> dict[str, list[str]]:
        keys = self._records.keys(f"{self._kind}:")
        return {period: list(found) for period, found in groupby(keys, _period)}

    def _get(self, key: str) -> T | None:
        return self._records.get(key, self._shape)

    def _read_period(self, period: str, keys: list[str]) -> list[T]:
        pages: dict[str, T | None] = {}
        while keys:
            found = dict(zip(keys, background.map_all("page", self._get, keys), strict=True))
            pages |= found
            was_replaced = any(page is None for page in found.values())
            listed = self._records.keys(f"{self._kind}:{period}:") if was_replaced else []
            keys = [key for key in listed if key not in pages]
        return [page for page in pages.values() if page is not None]

    def _replace(self, period: str, keys: list[str]) -> None:
        pages = [page for page in map(self._get, keys) if page is not None]
        if not pages:
            return
        merged = self._merge(pages)
        small = [key for key in keys if is_small(key)]
        self._records.put(self.new_key(period, merged), merged, deleting=small)
        for key in keys:
            if key not in small:
                self._records.delete(key)


def is_small(key: str) -> bool:
    """Whether the page can be deleted in the same call that writes its successor."""
    return _size(key) < SMALL_BYTES


def _period(key: str) -> str:
    return key.split(":")[1]


def _size(key: str) -> int:
    return int(key.rpartition(":")[2])


def _batches(keys: list[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    for key in keys:
        batch.append(key)
        if len(batch) == MERGED_AT_ONCE or sum(map(_size, batch)) >= FULL_BYTES:
            yield batch
            batch = []
    yield batch
