"""A tick as a process: its signals, its deadline and its exit code."""

import math
import os
import signal
import sys
import time
from concurrent.futures import wait
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from slack_listener import background, logs
from slack_listener.clock import Clock
from slack_listener.errors import SetupError, Unavailable
from slack_listener.runner import current_run
from slack_listener.settings import variables
from slack_listener.shutdown import Shutdown
from slack_listener.tick import life
from slack_listener.tick.wiring import Parts, assemble, load_settings

if TYPE_CHECKING:
    from slack_listener.runner.run import Run

SIGNAL_GRACE_SECONDS = 5
HAND_OVER_SECONDS = 40  # A run begins to end this long before its deadline, or a third of its time.
STUCK_SECONDS = 4  # This long after its deadline, a tick ends whatever it is waiting for.
PAUSED_LOOK_SECONDS = 2
WAITING = (
    f"Listening for {life.LISTEN_SECONDS} s, until cron's next tick can take over, or longer if "
    "there is work. Ctrl-C ends it; SLACK_LISTEN_SECONDS=0 scans once."
)


def main(*, forever: bool = False) -> int:
    """Exit 1 only if the operator must act. A passing fault is the next tick's to retry."""
    os.umask(0o077)
    run, problems = current_run(os.environ), []
    try:
        problems = _tick(run, forever)
    except (SetupError, OSError) as error:
        problems = [str(error)]
    except Unavailable as fault:
        print(
            f"slack-listener: {fault} Nothing is lost; the next tick tries again.", file=sys.stderr
        )
    except Exception as defect:
        if run:  # The run would otherwise show as running until the runner's watchdog ends it.
            run.complete(f"slack-listener crashed: {type(defect).__name__}")
        raise
    for problem in problems:
        print(f"slack-listener: {problem}", file=sys.stderr)
    if run:
        run.complete("\n".join(problems) or None)
    return 1 if problems else 0


def _tick(run: Run | None, forever: bool) -> list[str]:
    found = variables(os.environ)
    settings = load_settings(found, run)
    if forever:
        settings = replace(settings, listen_seconds=math.inf)
    elif settings.listen_seconds is None and run and run.is_cloud:
        settings = replace(settings, listen_seconds=0)  # A cloud sandbox's time is paid for.
    elif settings.listen_seconds is None and sys.stderr.isatty():
        print(WAITING, file=sys.stderr)
    with closing(assemble(settings, found, run, clock=Clock(), verbose=forever)) as parts:
        ending = Shutdown()  # The tick's own shutdown is called off when `listen` is resumed.

        def end(grace_seconds: float) -> None:
            ending.begin(grace_seconds)
            parts.shutdown.begin(grace_seconds)

        for each in (signal.SIGTERM, signal.SIGINT):
            signal.signal(each, lambda *_: end(SIGNAL_GRACE_SECONDS))
        seconds_left = run.deadline - time.time() if run else math.inf
        margin_seconds = min(HAND_OVER_SECONDS, seconds_left / 3)
        hand_over_at = time.monotonic() + seconds_left - margin_seconds
        work = (
            partial(_listen, parts, ending)
            if forever
            else partial(life.run, parts, run.events() if run else ())
        )
        # The loop has a thread of its own, so that no call that hangs can keep the process alive.
        ticking = background.start_awaited("tick", work)
        while wait([ticking], timeout=0.5).not_done:
            if time.monotonic() > hand_over_at:
                end(margin_seconds / 2)
            if ending.overdue_seconds > STUCK_SECONDS:
                logs.warning("tick_cut_off", effect="the next tick takes its threads over")
                return parts.problems.reported
        ticking.result()
        return parts.problems.reported


def _listen(parts: Parts, ending: Shutdown) -> None:
    """Load the agent at once, and carry on after a pause."""
    parts.backend.warm()
    while True:
        life.run(parts)
        if ending.has_begun or (parts.problems.reported and not parts.shutdown.has_begun):
            return
        time.sleep(PAUSED_LOOK_SECONDS)
        parts.shutdown.call_off()
        parts.problems.reported.clear()
        if ending.has_begun:
            return
