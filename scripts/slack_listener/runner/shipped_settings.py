"""The settings that travel in the tarball: everything but secrets and this machine's paths."""

import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from slack_listener.errors import SetupError
from slack_listener.redaction import TOKEN_SHAPES
from slack_listener.settings import DEFINITIONS, Settings, is_secret
from slack_listener.settings.sources import read_text

CHANNEL_FILE = "channels.toml"
SHORTEST_SECRET = 8

_LOCAL_PATHS = (
    *("SLACK_STATE_DIR", "SLACK_LISTENER_CONFIG", "AGENT_SKILLS", "AGENT_READ_PATHS"),
    *("AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG"),
)
_SECRET_WORD = r"(?:authorization|cookie|credentials?|key|passw(?:or)?d|secret|token)"
_PASSWORD_IN_ADDRESS = r"://[^/\s:@]+:(?!\$\{)[^/\s@]+@"
_TOKEN = re.compile("|".join((*TOKEN_SHAPES, _PASSWORD_IN_ADDRESS)))
# In JSON: "name": "value", "--name", "value" or name=value, with no ${NAME} in the value.
_NAMED_SECRET = re.compile(
    rf'(?:{_SECRET_WORD}(?:": "|=)|"--[\w-]*{_SECRET_WORD}", ")(?![^"&]*\$\{{)[^"&]', re.I
)


def needed_secrets(variables: Mapping[str, str], settings: Settings) -> list[str]:
    """The names that the platform must have for these settings to work."""
    names = ["SLACK_BOT_TOKEN", *settings.all_secret_names]
    if settings.searches:
        names.append("SLACK_USER_TOKEN")
    if settings.server_urls and settings.server_key:
        names.append("AGENT_SERVER_API_KEY")
    if settings.github_token and any(each.repositories for each in settings.variants):
        names.append("GITHUB_TOKEN")
    if settings.model:  # Otherwise the platform's model is used, with its own key.
        names += filter(is_secret, settings.llm)
    return sorted(set(names))


def settings_files(variables: Mapping[str, str], settings: Settings) -> dict[str, bytes]:
    """`.env`, the channel file and the skills that they name, by their path in the tarball."""
    files: dict[str, bytes] = {}
    known = {each.variable for each in DEFINITIONS.values()} | settings.llm.keys()
    shipped = {
        name: variables[name]
        for name in known & variables.keys()
        if not (is_secret(name) or name.endswith(("_SECRET", "_PASSWORD")))
        and name not in (*_LOCAL_PATHS, *settings.all_secret_names)
    }
    if settings.skills:
        shipped["AGENT_SKILLS"] = ",".join(_add_skills(settings.skills, files))
    if settings.config_file:
        shipped["SLACK_LISTENER_CONFIG"] = CHANNEL_FILE
        files[CHANNEL_FILE] = _channel_file(settings.config_file, files).encode()
    lines = (f'{name}="{_dotenv_escaped(value)}"\n' for name, value in sorted(shipped.items()))
    files[".env"] = "".join(lines).encode()
    _refuse_secrets(files, variables, settings)
    return files


def _dotenv_escaped(value: str) -> str:
    return value.translate(str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r"}))


def _channel_file(path: Path, files: dict[str, bytes]) -> str:
    """The file written anew, which moves its skills and leaves its comments behind."""
    import tomlkit  # Only packaging needs it, and a light set-up lacks it.

    channels = tomllib.loads(read_text(path)).get("channels", {})
    for table in channels.values():
        for key in (each for each in table if each.lower() == "skills"):
            folders = [path.parent / each for each in DEFINITIONS["skills"].read(table[key])]
            table[key] = _add_skills(folders, files)
    return tomlkit.dumps({"channels": channels})


def _add_skills(folders: Iterable[Path], files: dict[str, bytes]) -> list[str]:
    """Add each folder's visible files, and return the folders' paths in the tarball."""
    shipped = []
    for folder in map(Path.resolve, folders):
        shipped.append(f"skills/{folder.name}")
        for file in filter(Path.is_file, folder.rglob("*")):
            inside = file.relative_to(folder)
            if any(part.startswith((".", "__pycache__")) for part in inside.parts):
                continue
            if not file.resolve().is_relative_to(folder):
                raise SetupError(f"{file} links out of its skill's folder. Copy the file in.")
            content = file.read_bytes()
            if files.setdefault(f"{shipped[-1]}/{inside}", content) != content:
                raise SetupError(f"Two skills have folders named {folder.name}. Rename one.")
    return shipped


def _refuse_secrets(
    files: Mapping[str, bytes], variables: Mapping[str, str], settings: Settings
) -> None:
    secrets = [*settings.known_secrets, variables.get("SLACK_SIGNING_SECRET", "")]
    secrets = [secret for secret in secrets if len(secret) >= SHORTEST_SECRET]
    places = []
    for path, content in files.items():
        text = content.decode(errors="replace")
        # A skill's text may well show what a token looks like.
        token_like = not path.startswith("skills/") and _TOKEN.search(text)
        if token_like or any(secret in text for secret in secrets):
            places.append({".env": "a setting", CHANNEL_FILE: "the channel file"}.get(path, path))
    for each in settings.variants:
        for name, server in (each.mcp_servers or {}).items():
            if _NAMED_SECRET.search(json.dumps(server, default=str)):
                places.append(f"the MCP server {name!r}")
    if places:
        raise SetupError(
            f"There is a secret in {' and in '.join(dict.fromkeys(places))}, and others can"
            " download the tarball. Store it on the platform, list its name in AGENT_SECRETS,"
            " and write ${NAME} in its place."
        )
