"""The OpenHands automation runner: life inside a run, and getting a listener onto it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slack_listener.runner.run import Run


def current_run(environ: Mapping[str, str]) -> "Run | None":
    """The run that this process is, if the runner started it."""
    if not (environ.get("AUTOMATION_RUN_ID") and environ.get("AUTOMATION_CALLBACK_URL")):
        return None
    # Imported here: a tick under cron has no use for requests.
    from slack_listener.runner.run import Run

    return Run(environ)
