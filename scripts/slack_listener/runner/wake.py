"""`run.sh wake ID`: start a run of the automation ID.

An automation has one trigger and shares its KV store with no other. So in push mode a second,
scheduled automation does only this, and the poll that it starts sees the pushed runs' claims.
"""

import os
import sys

from slack_listener.errors import SetupError, Unavailable
from slack_listener.runner import current_run


def main(arguments: list[str]) -> str | None:
    run = current_run(os.environ)
    if run is None or len(arguments) != 1:
        return "Usage, inside a run: run.sh wake AUTOMATION_ID"
    problem = None
    try:
        listener = run.automations.get(arguments[0])
        if listener.state == "ACTIVE":  # The runner would dispatch one that was switched off.
            run.automations.dispatch(listener)
    except Unavailable as fault:
        print(f"Left to the next wake: {fault}", file=sys.stderr)
    except SetupError as error:
        problem = str(error)
    run.complete(problem)
    return problem


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
