"""Reading claims and threads that were stored in format 1. Each is rewritten at its next save."""

from typing import Any

from slack_listener.threads.request import retry_id

type Json = dict[str, Any]


def upgrade_request(stored: Json) -> Json:
    ts, retry = stored["message"]["ts"], stored.get("retry", 0)
    origin = "retry" if retry else "click" if stored.get("clicked_action") else "message"
    return stored | {"id": retry_id(ts, retry) if retry else ts, "origin": origin}


def upgrade_thread(stored: Json) -> Json:
    turn, since = stored.get("turn"), stored.get("active_at", 0)
    if turn and turn.get("approval"):
        turn["state"] = {"type": "AwaitingApproval", **turn["approval"]}
    elif turn and turn.get("running"):
        turn["state"] = {"type": "Running"}
    elif not turn and stored.get("to_cancel"):
        state = {"type": "Cancelling", "conversation": stored["to_cancel"], "since": since}
        stored["turn"] = {"requests": [], "started_at": since, "state": state}
    for outcome in stored.get("outcomes", ()):
        outcome["origin"] = "retry" if "-" in outcome["request"] else "message"
    return stored
