"""Print the crontab line, or add it to your crontab, or remove it.

Other entries are left untouched, those of listeners with other settings files included.
"""

import argparse
import os
import subprocess
import sys

from slack_listener.cli import crontab
from slack_listener.cli.terminal import say
from slack_listener.errors import SetupError
from slack_listener.settings import (
    DEFINITIONS,
    NEEDED_TO_ANSWER,
    checkout,
    env_file,
    load,
    model,
    variables,
)

TIMEOUT_SECONDS = 30

# These say where the state and the program's packages are, and cron would not pass them on.
_LOCATIONS = ("XDG_STATE_HOME", "SLACK_LISTENER_VENV")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["install", "remove"], help="default: print")


def run(args: argparse.Namespace) -> int:
    if args.action == "install":
        install()
    elif args.action == "remove":
        _remove()
    else:
        say(line())
    return 0


def line() -> str:
    folder = checkout()
    command = [str(folder / "run.sh")] if folder else [sys.executable, "-Pm", "slack_listener"]
    locations = {name: os.environ[name] for name in _LOCATIONS if os.environ.get(name)}
    try:
        return crontab.line(str(env_file(os.environ)), locations, command)
    except ValueError as error:
        raise SetupError(f"Cannot write the line: {error}.") from error


def install() -> None:
    file = env_file(os.environ)
    saved = variables({"SLACK_LISTENER_ENV_FILE": str(file)}) if file.exists() else {}
    try:
        load(saved, required=NEEDED_TO_ANSWER)
    except SetupError as error:
        raise SetupError(
            f"Cron sees only {file}, not this shell's variables; `init` saves them there. {error}"
        ) from error
    _write(crontab.with_line(_read(), str(file), line()))
    say("Your crontab now has:", line())
    unsaved = [name for name, value in in_shell().items() if saved.get(name) != value]
    if unsaved:
        say(f"Cron will not see this shell's {', '.join(unsaved)}. Put them in {file}.")


def is_installed() -> bool:
    """Whether the crontab has this listener's line. Raises SetupError if it cannot be read."""
    table = _read()
    return crontab.without(table, str(env_file(os.environ))) != table


def in_shell() -> dict[str, str]:
    """The listener's settings that the environment holds."""
    known = {each.variable for each in DEFINITIONS.values()}
    known.update(model.credentials(os.environ, [os.environ.get("LLM_MODEL", "")]))
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if value.strip() and (name in known or name.startswith("LLM_"))
    }


def _remove() -> None:
    if is_installed():
        _write(crontab.without(_read(), str(env_file(os.environ))))
        say("Removed. The last tick listens until it is quiet; `pause` stops it now.")
    else:
        say("Your crontab has no line that `cron install` added for this listener.")


def _read() -> str:
    listed = _crontab("-l")
    complaint = os.fsdecode(listed.stderr).strip()
    # Any other failure must not pass for an empty table, which would then replace the real one.
    if listed.returncode and not ("no crontab" in complaint or "No such file" in complaint):
        raise SetupError(f"Cannot read your crontab: {complaint}")
    return os.fsdecode(listed.stdout)


def _write(table: str) -> None:
    written = _crontab("-", table)
    if written.returncode:
        raise SetupError(f"Cannot write your crontab: {os.fsdecode(written.stderr).strip()}")


def _crontab(argument: str, table: str = "") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            ["crontab", argument],
            input=os.fsencode(table),
            env={**os.environ, "LC_ALL": "C"},
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except FileNotFoundError as error:
        raise SetupError(
            "There is no `crontab` program. Install cron (Debian: apt install cron), or run "
            "`listen` under systemd or in a container."
        ) from error
    except subprocess.TimeoutExpired as error:
        raise SetupError(f"`crontab` did not answer in {TIMEOUT_SECONDS} s.") from error
