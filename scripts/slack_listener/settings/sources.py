"""Where variables come from: the environment, then the `.env` file."""

import io
import re
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from slack_listener.errors import SetupError
from slack_listener.files import is_missing
from slack_listener.settings import limits, values

_LIST_LINE = re.compile(
    r"""^[ \t]*(export )?\w+(CHANNELS?|_IDS?|PHRASES) *=(?! *["']).*""", re.M | re.I
)
_NEXT_CHANNEL = re.compile(r"(?<![ \t])[ \t]++#(?=\w)")


def checkout() -> Path | None:
    """The folder that holds run.sh, unless this is an installed wheel."""
    folder = Path(__file__).resolve().parents[3]
    return folder if (folder / "run.sh").exists() else None


def env_file(environ: Mapping[str, str]) -> Path:
    named = environ.get("SLACK_LISTENER_ENV_FILE", "").strip()
    if named:
        try:
            return values.path(named).absolute()
        except ValueError as error:
            raise SetupError(f"SLACK_LISTENER_ENV_FILE: {error}.") from error
    config_home = Path(environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return (checkout() or config_home / "slack-listener") / ".env"


def variables(environ: Mapping[str, str]) -> dict[str, str]:
    """The environment over the `.env` file. A blank value is no value."""
    path = env_file(environ)
    named = environ.get("SLACK_LISTENER_ENV_FILE", "").strip()
    saved = read_env_file(path) if named or not is_missing(path) else {}
    return {
        name: value for each in (saved, environ) for name, value in each.items() if value.strip()
    }


def read_env_file(path: Path) -> dict[str, str]:
    # To dotenv, the second half of `#ops, #dev` is a comment.
    text = _LIST_LINE.sub(lambda line: _NEXT_CHANNEL.sub(",#", line[0]), read_text(path))
    found = {}
    for line in parse_stream(io.StringIO(text)):
        if line.error or (line.key and line.value is None):
            source = line.original.string
            number = line.original.line + source[: -len(source.lstrip())].count("\n")
            raise SetupError(f"{path}, line {number}: expected NAME=value.")
        if line.key and line.value is not None:
            ours = line.key.upper().startswith(("SLACK_", "AGENT_", "LLM_"))
            found[line.key.upper() if ours else line.key] = line.value
    return found


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > limits.SIZE_BYTES:
            raise SetupError(f"{path} is over the limit of 1 MB for a settings file.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from error
