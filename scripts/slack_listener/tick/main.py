"""A tick as a process: its signals, its deadline and its exit code."""

import math
import os
import signal
import sys
import threading
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from slack_listener.errors import SetupError, Unavailable
from slack_listener.runner import current_run
from slack_listener.settings import variables
from slack_listener.slack import payloads
from slack_listener.tick import loop
from slack_listener.tick.assembly import assemble, load_settings
from slack_listener.turn.services import Services

if TYPE_CHECKING:
    from slack_listener.runner.run import Run

SIGNAL_GRACE_SECONDS = 5
HAND_OVER_SECONDS = 40  # Before a run's deadline; at most a third of the run.
STANDBY_SECONDS = 2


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
        if run:  # Or the run would show as running until the runner's watchdog ends it.
            run.complete(f"slack-listener crashed: {type(defect).__name__}")
        raise
    for problem in problems:
        print(f"slack-listener: {problem}", file=sys.stderr)
    if run:
        run.complete("\n".join(problems) or None)
    return 1 if problems else 0


def _tick(run: "Run | None", forever: bool) -> list[str]:
    found = variables(os.environ)
    settings = load_settings(found, run)
    if forever:
        settings = replace(settings, listen_seconds=math.inf)
    services = assemble(settings, found, run, verbose=forever)
    ending = threading.Event()
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, lambda *_: _end(services, ending, SIGNAL_GRACE_SECONDS))
    pushed = [each for each in map(payloads.from_event, run.events() if run else ()) if each]
    if run:
        margin = min(HAND_OVER_SECONDS, (run.deadline - time.time()) / 3)
        timer = threading.Timer(
            run.deadline - margin - time.time(), _end, (services, ending, margin / 2)
        )
        timer.daemon = True
        timer.start()
    try:
        loop.run(services, pushed)
        # Without an end, it stands by while it is paused or another tick is listening.
        while forever and (services.is_stopping or not services.problems):
            if ending.wait(STANDBY_SECONDS):
                break
            services.gone_by, services.problems = None, []
            loop.run(services)
    finally:
        services.backend.close()
    return services.problems


def _end(services: Services, ending: threading.Event, grace_seconds: float) -> None:
    ending.set()
    services.gone_by = min(services.gone_by or math.inf, time.time() + grace_seconds)
