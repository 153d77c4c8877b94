"""A tick's life: stand by while another is listening, then listen until the next can take over."""

import math
import time
from collections.abc import Sequence
from typing import Any

from slack_listener import logs
from slack_listener.jobs import BackgroundJobs
from slack_listener.tick.loop import CHANGE_LOOK_SECONDS, Loop
from slack_listener.tick.roles import LISTEN
from slack_listener.tick.wiring import Parts

LISTEN_SECONDS = 65  # This is cron's minute, and time for the next tick to start.
PREDECESSOR_SECONDS = 10  # A quiet predecessor ends within this time, so it is watched closely.
CLOSE_LOOK_SECONDS, LOOK_SECONDS = 0.2, 1
AGAIN_SECONDS = 2


def run(parts: Parts, pushed: Sequence[dict[str, Any]] = ()) -> None:
    seconds, steady, began_at = (
        parts.settings.listen_seconds,
        parts.clock.steady,
        parts.clock.steady(),
    )
    listen_until = began_at + (LISTEN_SECONDS if seconds is None else seconds)
    # A tick that is given its own time, or started for one event, is nobody's successor.
    stands_by = seconds in (None, math.inf) and not pushed
    jobs = BackgroundJobs(parts.problems)
    while True:
        header = parts.ledger.header()
        parts.ledger.raise_format(header)
        if header.paused:
            logs.info("paused")
            parts.heartbeat.ping()
            return
        if not parts.ledger.leases.is_held(LISTEN):
            Loop(parts, header, pushed, listen_until).run()
            parts.heartbeat.ping()
            if not stands_by or parts.problems.reported:
                return
            # If time is left, another tick took the lease first, or Slack could not be reached.
            _rest(parts, min(AGAIN_SECONDS, listen_until - steady()))
        elif stands_by:
            is_soon = steady() - began_at < PREDECESSOR_SECONDS
            _rest(parts, CLOSE_LOOK_SECONDS if is_soon else LOOK_SECONDS)
            jobs.start("changes", parts.make_way_if_replaced, CHANGE_LOOK_SECONDS)
        else:
            Loop(parts, header, pushed, listen_until).claim_only()
            return
        if parts.shutdown.has_begun or steady() >= listen_until:
            return


def _rest(parts: Parts, seconds: float) -> None:
    if seconds > 0 and not parts.shutdown.has_begun:
        time.sleep(seconds)
