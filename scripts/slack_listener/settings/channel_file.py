"""The optional TOML file of settings by channel."""

import difflib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from slack_listener.errors import SetupError
from slack_listener.settings import limits, schedules, values
from slack_listener.settings.definitions import DEFINITIONS
from slack_listener.settings.sources import read_text

_KEYS = {name: each.read for name, each in DEFINITIONS.items() if each.per_channel}
_KEYS["schedules"] = schedules.read
_SYNONYMS = {"repository": "repositories", "schedule": "schedules"}


def read_overrides(path: Path, problems: list[str]) -> dict[str, dict[str, Any]]:
    """Settings by channel id or `#name`. What is wrong is added to `problems`."""
    try:
        document = limits.from_toml(read_text(path))
        channels = values.tables(document.pop("channels", {}))
    except SetupError as error:
        problems.append(f"SLACK_LISTENER_CONFIG: {error}")
        return {}
    except ValueError as error:
        problems.append(f"{path.name}: {error}. Each channel is a table such as [channels.ops].")
        return {}
    strays = islice(document, limits.PROBLEMS_SHOWN)
    problems += [f"{path.name}: {_unknown(key, ['channels'])}" for key in strays]
    overrides: dict[str, dict[str, Any]] = {}
    for name, table in channels.items():
        if len(problems) > limits.PROBLEMS_SHOWN:
            break
        where = f"{path.name}, [channels.{name}]"
        try:
            section = overrides.setdefault(values.channel(name), {})
        except ValueError as error:
            problems.append(f"{where}: {error}")
            continue
        found = islice(_fill(section, table, path.parent), limits.PROBLEMS_SHOWN + 1)
        problems += [f"{where}: {problem}" for problem in found]
    return overrides


def _fill(section: dict[str, Any], table: dict[str, Any], folder: Path) -> Iterable[str]:
    for typed, value in table.items():
        key = typed.lower().replace("-", "_")
        key = _SYNONYMS.get(key, key)
        if key not in _KEYS:
            is_known = key in DEFINITIONS
            yield f"{typed} cannot be set by channel" if is_known else _unknown(key, _KEYS)
            continue
        try:
            section[key] = _KEYS[key](value)
        except ValueError as error:
            yield f"{typed}: {error}"
    if "skills" in section:
        section["skills"] = tuple(folder / skill for skill in section["skills"])


def _unknown(key: str, known: Iterable[str]) -> str:
    closest = difflib.get_close_matches(key, known, n=1, cutoff=0)[0]
    return f"unknown key {key!r}; did you mean {closest!r}?"
