"""The limits on settings. Past one they are refused at once; below it, time is linear in size."""

import json
import re
from typing import Any

SIZE_BYTES = 1_000_000  # Of a file, and of one variable.
DEPTH = 32  # Of tables and lists within each other, in TOML and JSON.
PROBLEMS_SHOWN = 50

TOO_DEEP = f"it is nested deeper than the limit of {DEPTH} levels"

_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"(?<![\w\\-])(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{DEPTH}}}")


def from_json(text: str) -> Any:
    try:
        return _shallow(json.loads(text))
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def from_toml(text: str) -> dict[str, Any]:
    import tomllib  # Most listeners have no channel file, and an idle tick counts milliseconds.

    if _LONG_KEY.search(text):  # The parser's time grows with the square of a key's parts.
        raise ValueError(TOO_DEEP)
    try:
        return _shallow(tomllib.loads(text))
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def _shallow[T](document: T) -> T:
    level: list[object] = [document]
    for _ in range(DEPTH):
        level = [child for each in level for child in _children(each)]
    if any(isinstance(each, dict | list) for each in level):
        raise ValueError(TOO_DEEP)
    return document


def _children(value: object) -> list[object]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []
