"""What to tell someone whose machine is not Linux, which the agent's sandbox needs."""

import os
import sys
from collections.abc import Sequence

from slack_listener.errors import SetupError
from slack_listener.settings import load_without_secrets, variables

_RUN_THE_AGENT = ("init", "doctor", "cron", "listen", "status")


def refusal(arguments: Sequence[str]) -> str:
    """Empty if the command can work here, as those that only talk to Slack or a runner can."""
    verb = arguments[0] if arguments else "listen"
    is_elsewhere = any(each.startswith("--deployed") for each in arguments)
    if is_elsewhere or {"-h", "--help"} & set(arguments):
        return ""
    if verb != "demo" and (verb not in _RUN_THE_AGENT or _uses_agent_servers()):
        return ""
    system = "macOS" if sys.platform == "darwin" else sys.platform
    return (
        f"The agent's sandbox needs Linux, and this is {system}. Run it in the container. In a"
        " checkout:\n\n"
        "  docker build -t slack-listener .\n"
        "  docker run --rm -it -v listener-state:/state slack-listener init\n\n"
        'The rest is under "Container" in docs/running.md. `deploy` works from here.'
    )


def _uses_agent_servers() -> bool:
    try:
        return load_without_secrets(variables(os.environ)).backend == "server"
    except SetupError:
        return False
