"""The transitions of what the agent has been told of a thread's messages."""

from collections.abc import Mapping

from msgspec.structs import replace

from slack_listener.threads.thread import Thread

MESSAGES_KEPT = 100


def give(thread: Thread, digests: Mapping[str, str]) -> Thread:
    """These messages are about to be passed on.

    A digest that is on record stays, because a note that was written before a crash may be in the
    conversation in place of the new one.
    """
    known = {**digests, **thread.told}
    lasting = {thread.key.ts, *(thread.turn.requests if thread.turn else ())}
    kept = sorted(known, key=lambda ts: (ts in lasting, float(ts)))[-MESSAGES_KEPT:]
    return replace(thread, told={ts: known[ts] for ts in kept})


def correct(thread: Thread, digests: Mapping[str, str]) -> Thread:
    """The agent has read that these messages changed."""
    told = {ts: digests.get(ts, digest) for ts, digest in thread.told.items()}
    return replace(thread, told=told, corrections=thread.corrections + 1)


def count_repeats(thread: Thread, total: int) -> Thread:
    """The agent has read of this many repeats of the thread's alert."""
    return replace(thread, repeats_told=max(thread.repeats_told, total))
