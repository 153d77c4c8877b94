"""The store on the automation runner's key-value service.

Every write is one all-or-nothing batch. A value that fits is kept as a JSON string. A larger one
is compressed and cut into parts under hidden keys, and its own key holds their count and digest.
"""

import base64
import hashlib
import itertools
import string
import zlib
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, unquote

import msgspec
import requests

from slack_listener.errors import SetupError, Unavailable
from slack_listener.json_api import JsonApi, with_retries
from slack_listener.state.store import Change

# These are the runner's limits.
VALUE_BYTES = 64_000  # It allows 65,536, which leaves a margin.
BATCH_OPERATIONS = 100
PAGE_KEYS = 1_000

MAX_PARTS = BATCH_OPERATIONS - 1
PAGE_OVERLAP_KEYS = 50
PART_PREFIX = "zz-part:"  # It sorts last, so that parts never lengthen a listing.

type Operation = dict[str, object]


class _Parted(msgspec.Struct):
    parts: int
    digest: str


class _Entry(msgspec.Struct):
    value: str | _Parted


class _Page(msgspec.Struct):
    keys: list[str]


class KvStore:
    """One automation's keys. Threads may share an instance.

    A run passes its KV token. An operator passes the runner's key and the automation's id.
    """

    def __init__(self, api_url: str, token: str, automation_id: str | None = None) -> None:
        self._automation_id = automation_id
        self._api = JsonApi(
            "The runner's KV store",
            f"{api_url.rstrip('/')}/v1/kv",
            {"Authorization": f"Bearer {token}"},
            remedy="Check AUTOMATION_API_URL and its token.",
        )

    def get(self, key: str) -> bytes | None:
        return with_retries(lambda: self._read(key))

    def create(self, key: str, value: bytes) -> bool:
        operations = _writes(key, value)
        operations[0]["nx"] = True
        uncertain = False

        def attempt() -> bool:
            nonlocal uncertain
            try:
                created = self._write(operations)
            except Unavailable:
                # A 409 or 500 may mean a rival, a busy database or a write that went through.
                uncertain, created = True, False
            if created or not uncertain:
                return created
            stored = self._read(key)
            if stored is None:
                raise Unavailable(f"The runner's KV store did not take {key}.")
            return stored == value

        return with_retries(attempt)

    def put(self, key: str, value: bytes, *also: Change) -> None:
        operations = _writes(key, value)
        unused_parts = _part_names(key)[len(operations) - 1 :]
        for other, content in also:
            operations += _deletes([_name(other)]) if content is None else _writes(other, content)
        if len(operations) > BATCH_OPERATIONS:
            raise ValueError(f"The changes with {key} are too large for the runner's KV store.")
        # Clearing the unused parts unseen is cheaper than asking what the old value had.
        operations += _deletes(unused_parts[: BATCH_OPERATIONS - len(operations)])
        with_retries(lambda: self._write(operations))

    def delete(self, key: str) -> None:
        with_retries(lambda: self._write(_deletes([_name(key), *_part_names(key)])))

    def keys(self, prefix: str) -> list[str]:
        seen: set[str] = set()
        offset = 0
        while True:
            page = with_retries(partial(self._page, offset))
            if offset and seen.isdisjoint(page):
                # Deletions moved the later keys up by more than the overlap.
                offset = max(0, offset - (PAGE_KEYS - PAGE_OVERLAP_KEYS))
                continue
            seen.update(page)
            if len(page) < PAGE_KEYS or _sorts_after(page[-1], prefix):
                break
            offset += PAGE_KEYS - PAGE_OVERLAP_KEYS
        keys = (unquote(name) for name in seen if not name.startswith(PART_PREFIX))
        return sorted(key for key in keys if key.startswith(prefix))

    def close(self) -> None:
        self._api.close()

    def _page(self, offset: int) -> list[str]:
        query = {"limit": PAGE_KEYS, "offset": offset}
        return self._api.decode(self._send("GET", "", params=query), _Page).keys

    def _read(self, key: str) -> bytes | None:
        head = self._fetch(_name(key))
        if not isinstance(head, _Parted):
            return None if head is None else head.encode()
        packed = "".join(str(self._fetch(name)) for name in _part_names(key)[: head.parts])
        if _digest(packed) != head.digest:
            raise Unavailable(f"{key} kept changing while it was read from the runner's KV store.")
        return zlib.decompress(base64.b64decode(packed))

    def _fetch(self, name: str) -> str | _Parted | None:
        response = self._send("GET", f"/{quote(name)}")
        # Any other 404 is a wrong address, and must not pass for an empty store.
        if response.status_code == HTTPStatus.NOT_FOUND and "key_not_found" in response.text:
            return None
        return self._api.decode(response, _Entry).value

    def _write(self, operations: list[Operation]) -> bool:
        """Apply a batch. False means that its create-if-absent found the key taken."""
        response = self._send("POST", "/batch", json={"operations": operations})
        if response.status_code == HTTPStatus.BAD_REQUEST and "already exists" in response.text:
            return False
        self._api.decode(response, dict)
        return True

    def _send(self, method: str, path: str, **options: Any) -> requests.Response:
        query = {"automation_id": self._automation_id, **options.pop("params", {})}
        response = self._api.send(method, path, params=query, **options)
        if not response.ok and "AUTOMATION_KV_SECRET" in response.text:
            raise SetupError("The runner's KV store is off. Start it with AUTOMATION_KV_SECRET.")
        return response


def _name(key: str) -> str:
    """The runner cannot address a key that holds a slash or starts with a dollar sign."""
    return quote(key, safe=":")


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def _part_names(key: str) -> list[str]:
    stem = PART_PREFIX + _digest(key)
    return [f"{stem}:{number}" for number in range(MAX_PARTS)]


def _writes(key: str, value: bytes) -> list[Operation]:
    """The operations that store a value: the key's own first, then its parts."""
    text = value.decode()
    if len(msgspec.json.encode(text)) <= VALUE_BYTES:
        return [{"op": "set", "key": _name(key), "value": text}]
    packed = base64.b64encode(zlib.compress(value)).decode()
    parts = [packed[start : start + VALUE_BYTES] for start in range(0, len(packed), VALUE_BYTES)]
    if len(parts) > MAX_PARTS:
        raise ValueError(f"{key} is too large for the runner's KV store: {len(value):,} bytes.")
    head = msgspec.to_builtins(_Parted(len(parts), _digest(packed)))
    entries = [(_name(key), head), *zip(_part_names(key), parts, strict=False)]
    return [{"op": "set", "key": name, "value": content} for name, content in entries]


def _deletes(names: list[str]) -> list[Operation]:
    return [{"op": "delete", "key": name} for name in names]


def _sorts_after(name: str, prefix: str) -> bool:
    """Whether every key with this prefix comes before `name` in the runner's listing.

    The order is the database's. PostgreSQL's locales disagree with SQLite about case and
    punctuation, so only a difference in the leading lowercase letters is trusted.
    """
    letters = itertools.takewhile(
        lambda pair: all(letter in string.ascii_lowercase for letter in pair),
        zip(name, prefix, strict=False),
    )
    return next((ours > wanted for ours, wanted in letters if ours != wanted), False)
