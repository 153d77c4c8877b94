"""Which store a process uses. It never falls back from one to the other."""

import os
from collections.abc import Mapping
from pathlib import Path

from slack_listener.errors import SetupError
from slack_listener.state.sqlite import FILE_NAME, SqliteStore
from slack_listener.state.store import Store


def make_state_dir(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"SLACK_STATE_DIR: cannot create {folder}: {error.strerror}.") from error
    if not os.access(folder, os.W_OK | os.X_OK):
        raise SetupError(f"SLACK_STATE_DIR: cannot write in {folder}.")


def open_store(variables: Mapping[str, str], state_dir: Path) -> Store:
    token, url = variables.get("AUTOMATION_KV_TOKEN"), variables.get("AUTOMATION_API_URL")
    if token and url:
        from slack_listener.state.kv import KvStore  # It imports requests, which is slow.

        return KvStore(url, token)
    if token:
        raise SetupError("AUTOMATION_KV_TOKEN is set, but AUTOMATION_API_URL is not.")
    if variables.get("AUTOMATION_RUN_ID"):
        raise SetupError("This runner has no KV store. Set AUTOMATION_KV_SECRET on the runner.")
    make_state_dir(state_dir)
    return SqliteStore(state_dir / FILE_NAME)
