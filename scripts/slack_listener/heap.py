"""Keeping a long-lived process from holding memory that it has freed."""

import ctypes
from contextlib import suppress

_M_ARENA_MAX = -8


def share_between_threads() -> None:
    """Call this before any thread starts.

    glibc gives threads up to eight heaps for each core, and each keeps what its largest job needed.
    Only one Python thread allocates at a time, so a single heap costs no speed.
    """
    with suppress(AttributeError):  # Other C libraries have one heap, and no such call.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
