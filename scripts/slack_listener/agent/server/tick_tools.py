"""Offering the tick's tools on a server, which cannot call back into a tick.

They are declared as the server's "client tools", which it only acknowledges. So the server is made
to stop before each call, and the tick serves it. The one way to answer a stopped call is to reject
it, so the result travels as the reason.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from slack_listener.agent.entries import SCHEMA_SUFFIX, Content, Entry, Observation
from slack_listener.agent.events import Call
from slack_listener.agent.interface import ToolSpec

SERVED = (
    "Ignore the word 'rejected': this server puts it before every result that Slack's listener "
    "supplies, and nobody has declined anything."
)
ONLY_FOR_SLACK = "Not run: this tool works only for a request that came from Slack."
_ADVICE = (
    "Call it in a reply of its own, with no other tool. If its result is only that it was "
    "dispatched to the client, then nothing was done."
)


def definitions(specs: Iterable[ToolSpec]) -> list[dict[str, Any]]:
    """A server stores every result, so a tool whose results must not be kept is left out."""
    return [
        {
            "name": _name(spec),
            "description": f"This is the `{spec.name}` tool. {spec.description}\n{_ADVICE}",
            "parameters": spec.parameters,
            "annotations": {"readOnlyHint": spec.is_read_only},
        }
        for spec in specs
        if spec.keeps_results
    ]


def report(results: Sequence[tuple[Call, str]], unserved: Sequence[Call]) -> str:
    """The server gives this one text to every call of the action."""
    parts = [SERVED, *(f"The call of `{call.tool}` returned:\n{text}" for call, text in results)]
    if unserved:
        names = ", ".join(sorted({f"`{call.tool}`" for call in unserved}))
        parts.append(f"Your calls of {names} in the same reply did not run. Make them again.")
    return "\n\n".join(parts)


def as_result(entry: Entry) -> Entry:
    """A rejection that carries results, as the result that it is. Any other entry is unchanged."""
    if not (
        entry.rejection_reason.startswith(SERVED) and re.search(SCHEMA_SUFFIX, entry.tool_name)
    ):
        return entry
    content = [Content(entry.rejection_reason.removeprefix(SERVED))]
    return replace(entry, kind="ObservationEvent", observation=Observation(content=content))


def _name(spec: ToolSpec) -> str:
    """A server binds a name to one schema until it restarts, and an upgrade may change ours."""
    digest = hashlib.sha256(msgspec.json.encode(spec.parameters, order="sorted")).hexdigest()
    return f"{spec.name}_v{digest[:6]}"
