"""The schedules that an operator declares in a channel's table."""

from typing import Any, NamedTuple

from slack_listener.settings import values


class DeclaredSchedule(NamedTuple):
    cron: str
    prompt: str
    user: str = ""  # It runs as this person. Without one, it runs as a bot's request does.
    time_zone: str = ""


def read(value: Any) -> tuple[DeclaredSchedule, ...]:
    """This checks only their shape. Their times are checked when they are first stored."""
    tables = value if isinstance(value, list) else [value]
    return tuple(dict.fromkeys(map(_read_one, tables)))


def _read_one(table: Any) -> DeclaredSchedule:
    if not isinstance(table, dict):
        raise ValueError("expected tables such as [[channels.ops.schedules]]")
    found = {}
    for typed, value in table.items():
        key = typed.lower().replace("-", "_").replace("timezone", "time_zone")
        if key not in DeclaredSchedule._fields:
            known = ", ".join(DeclaredSchedule._fields)
            raise ValueError(f"unknown key {typed!r}; a schedule has {known}")
        try:
            found[key] = values.account(value) if key == "user" else values.text(value)
        except ValueError as error:
            raise ValueError(f"{typed}: {error}") from None
    if not (found.get("cron") and found.get("prompt")):
        raise ValueError("each schedule needs `cron` and `prompt`")
    return DeclaredSchedule(**found)
