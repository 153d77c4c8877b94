"""Emoji reactions."""

import re

from ..loopback import Json
from ..records import Refusal
from .request import Request

EMOJI_NAME = re.compile(r"[\w+'-]+(::skin-tone-[2-6])?")


def add(request: Request) -> Json:
    return _set(request, on=True)


def remove(request: Request) -> Json:
    return _set(request, on=False)


def get(request: Request) -> Json:
    channel = request.joined_channel()
    message = channel.view(request.message_ts(channel, "timestamp"))
    message.pop("metadata", None)
    if "reactions" in message and not request.flag("full"):
        partial = [each | {"users": each["users"][:1]} for each in message["reactions"]]
        message["reactions"] = partial
    return {"type": "message", "channel": channel.id, "message": message}


def _set(request: Request, *, on: bool) -> Json:
    channel = request.writable_channel()
    ts = request.message_ts(channel, "timestamp")
    name = request.args.get("name", "")
    if not EMOJI_NAME.fullmatch(name):
        raise Refusal("invalid_name")
    request.workspace.set_reaction(channel, ts, request.caller.user_id, name, on=on)
    return {}
