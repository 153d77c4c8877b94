"""Where a backup may be written. It holds every channel's threads, so no agent may read it."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from slack_listener.agent.interface import Conversation, Isolation
from slack_listener.agent.sandbox.paths import is_within
from slack_listener.agent.sandbox.spec import spec_for
from slack_listener.backup import layout
from slack_listener.errors import SetupError
from slack_listener.settings import Settings
from slack_listener.thread_key import ThreadKey
from slack_listener.turn.job_builder import job_for

SUFFIX = ".tar.gz"


def choose(named: Path, settings: Settings) -> Path:
    """`named` is the file itself, or a folder in which to put a dated one."""
    if named.is_dir():
        named /= time.strftime(f"slack-listener-%Y%m%d-%H%M%S{SUFFIX}", time.gmtime())
    if not named.name.endswith(SUFFIX):
        raise SetupError(f"{named} is not a folder, and its name does not end in {SUFFIX}.")
    folder = named.parent.resolve()
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise SetupError(f"{named.parent} is not a folder that you may write in.")
    if _is_shown_to_agents(folder, settings):
        raise SetupError(f"An agent could read a backup in {folder}. Name another folder.")
    return named


def _is_shown_to_agents(folder: Path, settings: Settings) -> bool:
    """A file's mode is no protection, as a sandbox runs as the listener's own user."""
    if is_within(folder, [(settings.state_dir / each).resolve() for each in layout.FOLDERS]):
        return True
    # A sandbox is shown only what exists, so this stands in for the file.
    with TemporaryDirectory(prefix=".backup-", dir=folder) as stand_in:
        return any(is_within(Path(stand_in), _readable(each)) for each in settings.variants)


def _readable(settings: Settings) -> list[Path]:
    job = job_for(settings, ThreadKey("", ""), Conversation(""), llm={})
    return [Path(each) for each in spec_for(settings, job, Isolation.SANDBOX).readable]
