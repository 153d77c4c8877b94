"""Posting, editing and deleting the app's messages."""

from ..channel import Channel, ts_at
from ..loopback import Json
from ..markup import live_pings
from ..records import Ephemeral, Refusal
from .content import CONTENT_ARGUMENTS, message_content, metadata
from .request import Request

MAX_UPDATE_CHARACTERS = 4_000


def post(request: Request) -> Json:
    channel = request.writable_channel()
    marker, warning = metadata(request.args)
    fields = request.author | message_content(request.args) | marker
    # A reply to a parent that is gone succeeds, at channel level.
    root = channel.root_of(request.args.get("thread_ts"))
    if root and request.flag("reply_broadcast"):
        fields["subtype"] = "thread_broadcast"
    ts = request.workspace.add_message(channel, fields, root)
    return accepted(request, channel, ts) | warning


def post_ephemeral(request: Request) -> Json:
    """It is never stored, so no read shows it."""
    workspace, channel = request.workspace, request.writable_channel()
    user, thread_ts = request.args.get("user", ""), request.args.get("thread_ts")
    if user not in workspace.users or not workspace.is_member(channel, user):
        raise Refusal("user_not_in_channel")
    text = message_content(request.args)["text"]
    # In a thread that has no replies, Slack reports success and shows nothing.
    if not thread_ts or channel.replies.get(thread_ts):
        workspace.ephemerals.append(Ephemeral(channel.id, thread_ts, user, text))
    return {"message_ts": ts_at(workspace.now())}


def update(request: Request) -> Json:
    channel = request.writable_channel()
    ts = request.own_message_ts(channel, otherwise="cant_update_message")
    if (channel.id, ts) in request.workspace.streams:
        raise Refusal("streaming_state_conflict")
    if len(request.args.get("text", "")) > MAX_UPDATE_CHARACTERS:
        raise Refusal("msg_too_long")
    marker, warning = metadata(request.args)
    # An update that gives no metadata keeps the earlier one. An empty object removes it.
    if request.args.get("metadata") == {}:
        marker, warning = {"metadata": []}, {}
    content = message_content(request.args)
    if content["text"]:
        content.setdefault("blocks", [])  # text alone replaces the earlier blocks
    request.workspace.edit_message(channel, ts, content | marker)
    return accepted(request, channel, ts) | {"text": content["text"]} | warning


def delete(request: Request) -> Json:
    channel = request.writable_channel()
    ts = request.own_message_ts(channel, otherwise="cant_delete_message")
    request.workspace.remove_message(channel, ts)
    return {"channel": channel.id, "ts": ts}


def accepted(request: Request, channel: Channel, ts: str) -> Json:
    """Note whom the write notified, and describe the message as it now stands."""
    content = [request.args.get(name) for name in CONTENT_ARGUMENTS]
    request.workspace.pings.extend(live_pings(content))
    return {"channel": channel.id, "ts": ts, "message": channel.view(ts)}
