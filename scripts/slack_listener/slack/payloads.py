"""From Slack's dictionaries to `Message`."""

from collections.abc import Iterator, Sequence
from typing import Any

from slack_listener.slack.markup import escape
from slack_listener.slack.message import File, Message

MARKER_TYPE = "slack_listener_post"

# Any other subtype, known or not, is somebody speaking.
_HOUSEKEEPING = (
    *("channel_", "group_", "tombstone", "pinned_item", "unpinned_item", "bot_add", "bot_remove"),
    *("reminder_add", "huddle_thread", "ekm_access_denied", "assistant_app_thread"),
)
_TOKENS = {
    "user": "<@{user_id}>",
    "channel": "<#{channel_id}>",
    "usergroup": "<!subteam^{usergroup_id}>",
    "broadcast": "<!{range}>",
    "emoji": ":{name}:",
}
_WORDY_FIELDS = (
    *("pretext", "author_name", "title", "title_link", "text", "value", "alt_text", "fields"),
    *("elements", "rows", "blocks", "message_blocks", "message", "footer"),
)


def parse(channel: str, raw: dict[str, Any]) -> Message:
    text = raw.get("text") or ""
    # A typed message has its words twice: as `text`, and as a rich_text block.
    blocks = [
        each for each in raw.get("blocks") or [] if not text or each.get("type") != "rich_text"
    ]
    attached = [line for line in _lines([blocks, raw.get("attachments") or []]) if line != text]
    if not text and blocks and not raw.get("bot_id"):
        text, attached = "\n".join(attached), []
    metadata = raw.get("metadata") or {}
    ours = metadata.get("event_payload", {}) if metadata.get("event_type") == MARKER_TYPE else {}
    return Message(
        channel=channel,
        ts=raw["ts"],
        thread_ts=raw.get("thread_ts") or raw["ts"],
        text=text,
        attached="\n".join(dict.fromkeys(attached)),
        user=raw.get("user") or "",
        bot_id=raw.get("bot_id") or "",
        bot_name=raw.get("username") or (raw.get("bot_profile") or {}).get("name", ""),
        team=raw.get("user_team") or raw.get("team") or "",
        files=tuple(map(_file, raw.get("files") or [])),
        edited_ts=(raw.get("edited") or {}).get("ts", ""),
        latest_reply=raw.get("latest_reply") or "",
        client_id=raw.get("client_msg_id") or "",
        marker=str(ours.get("id", "")),
        covers=tuple(str(ours.get("covers", "")).split()),
        is_plan="streaming_state" in raw or any(each.get("type") == "plan" for each in blocks),
        housekeeping=(raw.get("subtype") or "").startswith(_HOUSEKEEPING),
    )


def from_event(body: dict[str, Any]) -> Message | None:
    """The message in an Events API delivery, whether it came by webhook or by socket."""
    event = body.get("event") or {}
    raw = event.get("message", {}) if event.get("subtype") == "message_changed" else event
    if event.get("type") not in ("message", "app_mention") or "ts" not in raw:
        return None
    return None if event.get("subtype") == "message_deleted" else parse(event["channel"], raw)


def metadata(marker: str, covers: Sequence[str] = ()) -> dict[str, Any]:
    payload = {"id": marker, "covers": " ".join(covers)} if covers else {"id": marker}
    return {"event_type": MARKER_TYPE, "event_payload": payload}


def _file(raw: dict[str, Any]) -> File:
    return File(
        id=raw.get("id", ""),
        name=raw.get("name") or raw.get("title") or "file",
        size=raw.get("size") or 0,
        mimetype=raw.get("mimetype") or "",
        url=raw.get("url_private_download") or raw.get("url_private") or "",
    )


def _lines(node: Any) -> Iterator[str]:
    if isinstance(node, str) and node.strip():
        yield node
    elif isinstance(node, list):
        for each in node:
            yield from _lines(each)
    elif isinstance(node, dict):
        kind = node.get("type")
        if kind in ("rich_text_section", "rich_text_preformatted", "rich_text_quote"):
            yield "".join(map(_inline, node.get("elements", [])))
        elif kind == "button":
            yield from _lines([node.get("text"), node.get("url")])
        else:
            lines = list(_lines([node.get(name) for name in _WORDY_FIELDS]))
            yield from lines or _lines(node.get("fallback"))


def _inline(element: dict[str, Any]) -> str:
    text = escape(element.get("text") or "")
    if element.get("type") == "link":
        return f"<{escape(element.get('url', ''))}|{text}>"
    return _TOKENS[element["type"]].format_map(element) if element.get("type") in _TOKENS else text
