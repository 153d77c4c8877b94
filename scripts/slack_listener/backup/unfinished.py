"""The threads that a restore leaves as they are, because a turn in them has begun and not ended.

Slack does not show which steps such a turn has taken, so a rewound one would take them again.
Their folders are copied, not moved, so that what a restore replaces stays whole for an undo.
"""

from collections.abc import Sequence
from pathlib import Path

from slack_listener.agent.folders import ThreadFolder
from slack_listener.backup import database, layout, packing
from slack_listener.backup.trees import TreeWriter
from slack_listener.backup.unpacking import unpack
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Ledger

FOLDER = "unfinished"  # Their copies wait in this folder of the staging folder.
DISPLACED = "displaced"  # The restored versions of their folders end up here.


def find(ledger: Ledger) -> list[ThreadKey]:
    turns = {key: ledger.thread(key).turn for key in ledger.open_claims()}
    return [key for key, turn in turns.items() if turn and turn.may_have_begun]


def stage(keys: Sequence[ThreadKey], state_dir: Path, staging: Path, limit_bytes: float) -> None:
    """Give the staged database their records, and copy their folders beside it."""
    prefixes = [f"{kind}:{key}" for key in keys for kind in ("thread", "claim", "used")]
    database.overwrite(state_dir / layout.DATABASE, staging / layout.DATABASE, prefixes)
    file = staging / f"{FOLDER}.tar.gz"
    with packing.writing(file) as archive:
        threads = [ThreadFolder(state_dir, key).root for key in keys]
        packing.add_threads(TreeWriter(archive, limit_bytes), state_dir, threads)
    (staging / FOLDER).mkdir()
    unpack(file, staging / FOLDER)


def put_back(staging: Path, state_dir: Path, replaced: Path) -> None:
    """Move the staged folders in among the restored ones. Nothing is deleted."""
    copies = staging / FOLDER
    for copy in [*layout.thread_folders(copies), *copies.glob(f"{layout.PREPARED}/*/*/")]:
        name = copy.relative_to(copies)
        if (state_dir / name).exists():
            _move(state_dir / name, replaced / DISPLACED / name)
        _move(copy, state_dir / name)


def _move(folder: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    folder.rename(target)
