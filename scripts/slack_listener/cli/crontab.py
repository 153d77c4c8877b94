"""One listener's line in a crontab. Every other line is left exactly as it is."""

import shlex
from collections.abc import Mapping, Sequence

TAG = " # slack-listener"


def line(env_file: str, variables: Mapping[str, str], command: Sequence[str]) -> str:
    """Raises ValueError for what a crontab cannot hold."""
    if any(set(each) & set("\n\r\\") for each in (env_file, *variables.values(), *command)):
        raise ValueError("a crontab cannot hold a path with a line break or a backslash")
    words = [f"{name}={_quoted(value)}" for name, value in variables.items()]
    return f"* * * * *{_owner(env_file)}{' '.join([*words, *map(_quoted, command)])}{TAG}"


def without(table: str, env_file: str) -> str:
    """A settings file stands for its listener, so several can share a crontab."""
    return "\n".join(each for each in table.split("\n") if not _is_ours(each, env_file))


def with_line(table: str, env_file: str, new: str) -> str:
    """The line goes at the end, with the final line break that cron insists on."""
    rest = without(table, env_file)
    return rest + ("\n" if rest and not rest.endswith("\n") else "") + new + "\n"


def _is_ours(entry: str, env_file: str) -> bool:
    return _owner(env_file) in entry and entry.endswith(TAG) and not entry.lstrip().startswith("#")


def _owner(env_file: str) -> str:
    return f" SLACK_LISTENER_ENV_FILE={_quoted(env_file)} "


def _quoted(word: str) -> str:
    return shlex.quote(word).replace("%", r"\%")  # To cron, a bare % ends the command.
