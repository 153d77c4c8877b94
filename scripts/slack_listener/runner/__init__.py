"""The OpenHands automation runner: life inside a run, and getting a listener onto it."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slack_listener.runner.run import Run


# `deploy` gives the tarball's settings this variable, and the automation a tag with its value.
DEPLOYMENT_VARIABLE = "SLACK_LISTENER_DEPLOYMENT"
DEPLOYMENT_TAG = "deployment-"


class Currency(Enum):
    """Whether a run is still of the automation as it is deployed."""

    CURRENT = auto()
    REPLACED = auto()
    REMOVED = auto()


def current_run(environ: Mapping[str, str]) -> Run | None:
    """The run that this process is, if the runner started it."""
    if not (environ.get("AUTOMATION_RUN_ID") and environ.get("AUTOMATION_CALLBACK_URL")):
        return None
    # It is imported here, as a tick under cron has no use for requests.
    from slack_listener.runner.run import Run

    return Run(environ)
