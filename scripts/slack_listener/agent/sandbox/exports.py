"""Keeping a shell's exported variables while its action waits for approval.

They stay in a file inside the sandbox, as they may hold secrets. The agent can write that file, so
it is read as names and values, and never run.
"""

import re
import shlex
from collections.abc import Mapping
from contextlib import closing, suppress

from slack_listener.agent.sandbox import files
from slack_listener.agent.sandbox.instance import Instance
from slack_listener.agent.sandbox.terminal import Terminal

LIMIT_BYTES = 200_000
WAIT_SECONDS = 5
LOST = "The variables that you exported before the wait for approval could not be kept."

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SHELLS_OWN = frozenset({"_", "PWD", "OLDPWD", "SHLVL", "LINES", "COLUMNS"})


def keep(instance: Instance, running: Terminal, given: Mapping[str, str]) -> None:
    """Only changes are kept, so that the next session's secrets and proxies are its own."""
    path, content = _path(instance), b""
    listing = f"{path}.all"
    with suppress(OSError):
        if _run(running, rf"\builtin command -p env -0 >| {shlex.quote(listing)}"):
            content = _changes(given, files.read(instance, listing, LIMIT_BYTES))
    with suppress(OSError):
        _remove(instance, listing, path)
        files.write(instance, path, content)


def restore(instance: Instance, running: Terminal) -> None:
    """What was kept is used once. An empty file stands for variables that could not be."""
    path = _path(instance)
    try:
        kept = files.read(instance, path, LIMIT_BYTES)
        _remove(instance, path)
    except OSError:
        return
    lines = [
        rf"\builtin unset -v {name}"
        if value is None
        else rf"\builtin export {name}={shlex.quote(value)}"
        for name, value in _entries(kept).items()
    ]
    if not (kept and _run(running, "\n".join([*lines, ":"]))):
        instance.notes.add(LOST)


def _path(instance: Instance) -> str:
    return f"{instance.tmp}/.exported-variables"


def _remove(instance: Instance, *paths: str) -> None:
    with closing(instance.spawn(["rm", "-f", "--", *paths], {})) as removal:
        removal.wait(WAIT_SECONDS)


def _run(running: Terminal, command: str) -> bool:
    if running.is_busy or running.has_exited:
        return False
    running.start(command)
    ending = running.wait(WAIT_SECONDS)
    running.take_output()
    return ending is not None and ending.exit_code == 0


def _changes(before: Mapping[str, str], listing: bytes) -> bytes:
    now = _entries(listing)
    changed = [f"{name}={value}" for name, value in now.items() if before.get(name) != value]
    removed = [name for name in before if name not in now]
    return "\0".join([*changed, *removed, ""]).encode() or b"\0"


def _entries(listing: bytes) -> dict[str, str | None]:
    """A name without a value was unset."""
    parts = (each.partition("=") for each in listing.decode(errors="replace").split("\0"))
    return {
        name: value if equals else None
        for name, equals, value in parts
        if _NAME.fullmatch(name) and name not in _SHELLS_OWN
    }
