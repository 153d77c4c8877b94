"""How every back end knows that an MCP server has failed, and what is said of it."""

import json
import re

from slack_listener.agent.events import McpFailed

START_SECONDS = 90  # `uvx` and `npx` first download the server.
REASON_CHARACTERS = 400

# The SDK turns every failure of a call into a result, in these words. Other errors, such as a
# wrong argument, come from a server that is working.
_OUTAGE = re.compile(
    r"MCP client not connected|MCP tool '[^']*' timed out"
    r"|Error calling MCP tool \S+: *($|connection closed|all connection attempts failed"
    r"|session terminated|server disconnected|server returned an error response"
    r"|sse stream ended|(client|server) error '\d{3})",
    re.IGNORECASE,
)


def is_outage(error: str) -> bool:
    """Whether the text of a failed call shows that its server is gone."""
    return bool(_OUTAGE.match(error))


def reason_from(output: str) -> str:
    """The end of the output, on one line. No word is cut, as half a secret could not be masked."""
    line = " ".join(output.split())
    if len(line) <= REASON_CHARACTERS:
        return line
    return line[-REASON_CHARACTERS:].partition(" ")[2] or "its error is too long to show"


def for_thread(failure: McpFailed) -> str:
    """What the server printed is left to the log, as it may show the operator's settings."""
    name = re.sub(r"[^\w.-]+", " ", failure.server)
    what = "stopped working" if failure.had_started else "did not start"
    return (
        f"The MCP server `{name}` {what}, so I am carrying on without its tools. Ask whoever runs "
        "me to run `doctor` and read my log."
    )


def for_agent(failure: McpFailed) -> str:
    what = "has stopped working" if failure.had_started else "failed to start"
    return (
        f"The MCP server {failure.server} {what}: {json.dumps(failure.reason)}. "
        "Say so if the request needs it."
    )
