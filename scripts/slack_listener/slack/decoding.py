"""JSON from Slack, read so that one strange value cannot spoil the rest.

Each accessor gives an empty value in place of one that has the wrong type.
"""

import json
import re
from typing import Any

type Json = dict[str, Any]

DEEPEST = 100
TOO_DEEP = "(nested too deeply to show)"

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[][{}]', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
# An escaped backslash and a whole pair are matched too, so that neither is taken apart.
_ESCAPED_SURROGATE = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)
_LONGEST_INTEGER = 100  # Python refuses to read one of thousands of digits.


def loads(content: bytes | str) -> Json:
    """The object that `content` holds, with no lone surrogate in it. Otherwise an empty one."""
    source = content.decode(errors="replace") if isinstance(content, bytes) else text(content)
    source = _ESCAPED_SURROGATE.sub(lambda found: "\ufffd" if found[1] else found[0], source)
    try:
        try:
            return mapping(json.loads(source, parse_int=_integer))
        except RecursionError:
            return mapping(json.loads(_pruned(source), parse_int=_integer))
    except ValueError:
        return {}


def text(value: object) -> str:
    """A lone surrogate is replaced, because it could be neither stored nor printed."""
    return _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else ""


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def mappings(value: object) -> list[Json]:
    return [each for each in sequence(value) if isinstance(each, dict)]


def count(value: object) -> int:
    return value if type(value) is int and 0 <= value < 2**63 else 0


def is_larger_than(value: object, limit: int) -> bool:
    """Each character counts as one, and so does each value. The count stops at the limit."""
    unread, size = [value], 0
    while unread:
        each = unread.pop()
        size += len(each) if isinstance(each, str | list | dict) else 0
        if size > limit:
            return True
        if isinstance(each, dict):
            unread += [*each, *each.values()]
        elif isinstance(each, list):
            unread += each
    return False


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= _LONGEST_INTEGER else digits


def _pruned(source: str) -> str:
    """The same JSON, with a note in place of each value that lies deeper than DEEPEST."""
    kept, position, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(source):
        if token[0] in "[{":
            depth += 1
            if depth == DEEPEST:
                kept += [source[position : token.start()], f'"{TOO_DEEP}"']
                position = len(source)
        elif token[0] in "]}":
            if depth == DEEPEST:
                position = token.end()
            depth -= 1
    return "".join([*kept, source[position:]])
