"""Putting a copy in the place of the state, under ticks that may be running.

The ticks are paused, and their turns set aside. The database is then replaced as a file, and last.
Any tick that has the old one open, even a frozen one, ends at its next call, so every tick that
sees the copy began after it. Such a tick looks in Slack before it acts on an older request.
"""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from slack_listener.agent import folders
from slack_listener.agent.folders import try_lock
from slack_listener.backup import database, layout, locks, unfinished
from slack_listener.backup.trees import opened
from slack_listener.backup.unpacking import unpack
from slack_listener.clock import Clock
from slack_listener.errors import SetupError
from slack_listener.settings import Settings
from slack_listener.state.presence import Presence
from slack_listener.state.sqlite import SqliteStore
from slack_listener.thread_key import ThreadKey
from slack_listener.threads import turns
from slack_listener.threads.ledger import LASTING_PREFIXES, Header, Ledger

REPLACED = "replaced"  # Each restore moves what it replaces to a folder in here.
STAGING = "restoring"
WIND_DOWN_SECONDS = 30  # A paused tick lets go of its turns well within this time.
LOOK_SECONDS = 0.2


class Restored(NamedTuple):
    label: layout.Label | None  # It is None when a restore was undone.
    replaced: Path | None  # It is None if there was no state.
    can_undo: bool  # It is False if the database that was replaced could not be read.
    is_paused: bool
    unfinished: list[ThreadKey]  # These threads were not rewound.


def restore(source: Path, settings: Settings) -> Restored:
    """`source` is a backup, or the folder in which an earlier restore left what it replaced."""
    state_dir, lease_seconds = settings.state_dir, settings.lease_seconds
    staging, live = state_dir / STAGING, state_dir / layout.DATABASE
    with locks.alone_in(state_dir), _emptied(staging):
        label = _stage(source, staging)
        with _ledger(staging / layout.DATABASE, lease_seconds) as ledger:
            bot = ledger.header().bot
            ledger.set_paused(False)
            _distrust_unfinished_work(ledger)
        header = _header_if_readable(live, lease_seconds)
        if header and bot and header.bot not in ("", bot):
            raise SetupError(
                f"That copy is of another bot's state ({bot}, not {header.bot}). "
                "Nothing was changed."
            )
        with _pausing(live, header, lease_seconds):
            carried = _carry_over(header, staging, settings) if header else []
            os.sync()  # The database must not outlast a power cut that its threads' files do not.
        try:
            replaced = _swap(state_dir, staging if label else source, staging)
        except (OSError, KeyboardInterrupt) as error:
            raise SetupError(
                f"The restore stopped halfway: {str(error) or 'interrupted'}. The listener is"
                " paused, and nothing was deleted. Mend that, restore again, and then `resume`."
            ) from error
        if label is None:
            _use_up(source)
    return Restored(label, replaced, header is not None, bool(header and header.paused), carried)


def _stage(source: Path, staging: Path) -> layout.Label | None:
    staged = staging / layout.DATABASE
    if not source.is_dir():
        label = unpack(source, staging)
        if not staged.is_file():
            raise SetupError(f"{source} is not from `backup`: it has no database.")
        database.check(staged)
        return label
    is_ours = source.resolve().parent == (staging.parent / REPLACED).resolve()
    if not (is_ours and (source / layout.DATABASE).is_file()):
        raise SetupError(
            f"{source} is a folder, and not one that `restore` made in {staging.parent / REPLACED}."
            " Name a file from `backup`."
        )
    database.copy(source / layout.DATABASE, staged)
    return None


def _use_up(replaced: Path) -> None:
    """Delete only what an undo has put back."""
    for file in replaced.glob(f"{layout.DATABASE}*"):
        file.unlink()
    with suppress(OSError):
        replaced.rmdir()


def _distrust_unfinished_work(ledger: Ledger) -> None:
    """What was approved in the copy may have run since, with nothing in Slack to show it."""
    for key in ledger.open_claims():
        thread, home = ledger.thread_and_home(key)
        if thread.verdict and not thread.verdict.refusal:
            ledger.use_approval(key, thread.verdict.action)
        if thread.turn:
            ledger.records.put(home, turns.resume_asking(thread))
    for lease in ledger.records.keys("lease:"):  # Their holders never see this database.
        ledger.records.delete(lease)


def _header_if_readable(live: Path, lease_seconds: float) -> Header | None:
    if not live.exists():
        return None
    try:
        with _ledger(live, lease_seconds) as ledger:
            return ledger.header()
    except SetupError:  # A damaged or newer database is a reason to restore.
        return None


@contextmanager
def _pausing(live: Path, header: Header | None, lease_seconds: float) -> Iterator[None]:
    """No turn runs from the start of this block on. Only a failure in it lifts the pause."""
    if header is None:
        _wait_for_turns(live.parent, None, WIND_DOWN_SECONDS)
        yield
        return
    with _ledger(live, lease_seconds) as ledger:
        try:
            ledger.set_paused(True)
            _wait_for_turns(live.parent, ledger, lease_seconds + WIND_DOWN_SECONDS)
            yield
        except BaseException:
            ledger.set_paused(header.paused)
            raise


def _carry_over(header: Header, staging: Path, settings: Settings) -> list[ThreadKey]:
    """Give the copy the present pause, audit record, usage and unfinished turns."""
    live, staged = settings.state_dir / layout.DATABASE, staging / layout.DATABASE
    with _ledger(staged, settings.lease_seconds) as ledger:
        ledger.set_paused(header.paused)
    # Whatever is too damaged to read is still in what is set aside.
    with suppress(SetupError):
        database.add_missing(live, staged, LASTING_PREFIXES)
    keys = []
    with suppress(SetupError), _ledger(live, settings.lease_seconds) as ledger:
        keys = unfinished.find(ledger)
    if keys:
        limit_bytes = layout.thread_limit_bytes(settings.disk_mb)
        unfinished.stage(keys, settings.state_dir, staging, limit_bytes)
    return keys


def _wait_for_turns(state_dir: Path, ledger: Ledger | None, seconds: float) -> None:
    give_up_at = time.monotonic() + seconds
    while _is_at_work(state_dir, ledger):
        if time.monotonic() > give_up_at:
            raise SetupError(
                f"A tick is still at work after {seconds:g} s, and may be frozen. End it, then"
                " restore again. Nothing was changed."
            )
        time.sleep(LOOK_SECONDS)


def _is_at_work(state_dir: Path, ledger: Ledger | None) -> bool:
    if ledger and any(map(ledger.leases.is_held, ledger.leases.names())):
        return True
    return any(map(_has_session, layout.thread_folders(state_dir)))


def _has_session(thread_folder: Path) -> bool:
    with suppress(FileNotFoundError), opened(thread_folder) as folder:
        return not try_lock(folder)
    return False


def _swap(state_dir: Path, new_folders: Path, staging: Path) -> Path | None:
    """If this is cut short, the old database is still paused, and nothing has been deleted."""
    live = state_dir / layout.DATABASE
    old_folders = [state_dir / name for name in layout.FOLDERS if (state_dir / name).exists()]
    kept = None
    if live.exists() or old_folders:
        (state_dir / REPLACED).mkdir(exist_ok=True)
        now = time.strftime("%Y%m%d-%H%M%S-", time.gmtime())
        kept = Path(mkdtemp(prefix=now, dir=state_dir / REPLACED))
        if live.exists():
            database.set_aside(live, kept / layout.DATABASE)
        for folder in old_folders:
            folder.rename(kept / folder.name)
    for name in layout.FOLDERS:
        with suppress(FileNotFoundError):
            (new_folders / name).rename(state_dir / name)
    if kept:
        unfinished.put_back(staging, state_dir, kept)
    for side_file in state_dir.glob(f"{layout.DATABASE}-*"):  # The new one would inherit them.
        side_file.unlink(missing_ok=True)
    (staging / layout.DATABASE).replace(live)
    return kept


@contextmanager
def _ledger(file: Path, lease_seconds: float) -> Iterator[Ledger]:
    with closing(SqliteStore(file)) as store:
        yield Ledger(store, Clock(), lease_seconds, Presence(file.parent))


@contextmanager
def _emptied(folder: Path) -> Iterator[None]:
    folders.remove(folder)
    folder.mkdir()
    try:
        yield
    finally:
        folders.remove(folder)
