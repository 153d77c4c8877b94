"""Typed records over a store, each wrapped with its format version."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from slack_listener.errors import SetupError
from slack_listener.state.store import Store

FORMAT = 2


class _Envelope(msgspec.Struct):
    format: int
    record: msgspec.Raw = msgspec.Raw(b"null")


class Records:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.keys = store.keys
        self.delete = store.delete

    def get[T](
        self, key: str, kind: type[T], upgrade: Callable[[Any], Any] | None = None
    ) -> T | None:
        """`upgrade` gives an older record today's shape, where that has changed."""
        value = self._store.get(key)
        if value is None:
            return None
        try:
            envelope = msgspec.json.decode(value, type=_Envelope)
            if envelope.format > FORMAT:
                raise SetupError(
                    f"The stored state has format {envelope.format}, and this release reads up "
                    f"to {FORMAT}. It was left as it is. Upgrade slack-listener."
                )
            if upgrade and envelope.format < FORMAT:
                return msgspec.convert(upgrade(msgspec.json.decode(envelope.record)), kind)
            return msgspec.json.decode(envelope.record, type=kind)
        except msgspec.DecodeError as error:
            raise SetupError(f"The stored record {key} is damaged: {error}.") from error

    def put(
        self,
        key: str,
        record: object,
        adding: Mapping[str, object] | None = None,
        deleting: Iterable[str] = (),
    ) -> None:
        """New records can be added, and small ones deleted, in the same all-or-nothing call."""
        added = ((name, _wrapped(each)) for name, each in (adding or {}).items())
        self._store.put(key, _wrapped(record), *added, *((name, None) for name in deleting))

    def create(self, key: str, record: object) -> bool:
        # The writer's mark lets a store tell, by reading back, whose write it holds.
        envelope = {"format": FORMAT, "record": record, "writer": uuid.uuid4().hex}
        return self._store.create(key, msgspec.json.encode(envelope))

    def is_first(self, key: str, who: str) -> bool:
        """Whether `who` was the first to ask about this key. Asking again gives the same answer."""
        return self.create(key, who) or self.get(key, str) == who


def _wrapped(record: object) -> bytes:
    return msgspec.json.encode({"format": FORMAT, "record": record})
