"""Ways to break the product from outside, to show that the evidence notices.

Each starts a patch and returns it. As a fitting, it lasts for the life of the process.
"""

from unittest.mock import patch

from slack_listener.delivery import find_posted
from slack_listener.state.leases import Lease
from slack_listener.state.records import Records
from slack_listener.threads.ledger import Ledger
from slack_listener.turn.verifier import Verifier


def claim():
    """Create-if-absent becomes a look, then a write."""

    def look_then_write(records, key, record):
        is_absent = records.get(key, object) is None
        if is_absent:
            records.put(key, record)
        return is_absent

    return _started(patch.object(Records, "create", look_then_write))


def marker_look_up():
    """No earlier try of a post is ever found."""
    nothing = {"keep_one": lambda *_: "", "withdraw_later_copies": lambda *_: None}
    return _started(patch.multiple(find_posted, **nothing))


def second_record():
    """Slack is not asked about requests from before a tick's life."""
    return _started(patch.object(Verifier, "verify", lambda _: None))


def lease_check():
    """A holder never doubts that it still is one."""
    return _started(patch.multiple(Lease, check=lambda _: None, is_live=True))


def move_at_takeover():
    """A successor keeps the thread's record where a frozen holder will write."""
    return _started(patch.object(Ledger, "_move", lambda *_: None))


def _started(patcher):
    patcher.start()
    return patcher
