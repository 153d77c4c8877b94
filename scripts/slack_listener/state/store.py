"""What the ledger needs from a store."""

from typing import Protocol

SMALL_BYTES = 30_000

type Change = tuple[str, bytes | None]  # A value of None deletes the key.


class Store(Protocol):
    """JSON values by key, safe to share between threads.

    `create` is the only step that depends on what is stored.
    Faults raise `Unavailable` or `SetupError`.
    """

    def get(self, key: str) -> bytes | None: ...

    def create(self, key: str, value: bytes) -> bool:
        """Write only if the key is absent. Of racing callers, exactly one is told True.

        Racing values must differ: a store may read back to learn who won.
        """

    def put(self, key: str, value: bytes, *also: Change) -> None:
        """Write a key, and make the other changes with it: all of them or none.

        Those may write new keys, and delete keys whose values are under `SMALL_BYTES`.
        """

    def delete(self, key: str) -> None:
        """Remove a key, present or not."""

    def keys(self, prefix: str) -> list[str]:
        """Every key that starts with `prefix`, sorted."""

    def close(self) -> None: ...
