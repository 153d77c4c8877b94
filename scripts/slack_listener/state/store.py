"""What the ledger needs from a store."""

from typing import Protocol


class Store(Protocol):
    """JSON values by key, safe to share between threads.

    `create` is the only atomic step. Faults raise `Unavailable` or `SetupError`.
    """

    def get(self, key: str) -> bytes | None: ...

    def create(self, key: str, value: bytes) -> bool:
        """Write only if the key is absent. Of racing callers, exactly one is told True.

        Racing values must differ: a store may read back to learn who won.
        """

    def put(self, key: str, value: bytes) -> None: ...

    def delete(self, key: str) -> None:
        """Remove a key, present or not."""

    def keys(self, prefix: str) -> list[str]:
        """Every key that starts with `prefix`, sorted."""

    def close(self) -> None: ...
