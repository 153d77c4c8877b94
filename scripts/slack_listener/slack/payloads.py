"""From Slack's dictionaries to `Message`. No payload, whatever its shape, makes this raise."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from slack_listener.slack import file_payloads, layout, markup
from slack_listener.slack.decoding import Json, is_larger_than, mapping, mappings, sequence, text
from slack_listener.slack.message import Change, Emoji, File, Message, Reacted, without_skin_tone

MARKER_TYPE = "slack_listener_post"
UNDATED = "0.000000"
LARGEST = 2_000_000  # A message may hold this many characters and values. Slack's hold far fewer.
LONGEST_TEXT = 40_000  # Slack cuts a message's text here.
TOO_LARGE = "(The rest of this message is too large to show.)"

# Any other subtype, known or not, is somebody speaking.
_HOUSEKEEPING = (
    *("channel_", "group_", "tombstone", "pinned_item", "unpinned_item", "bot_add", "bot_remove"),
    *("reminder_add", "huddle_thread", "ekm_access_denied", "assistant_app_thread"),
)
_ESSENTIALS = (
    *("ts", "thread_ts", "latest_reply", "subtype", "text", "client_msg_id"),
    *("user", "bot_id", "username", "team", "user_team"),
)
_SHARE_SIGNS = ("is_share", "is_msg_unfurl", "is_reply_unfurl", "message_blocks")
_PREVIEW_SIGNS = ("from_url", "original_url", "is_app_unfurl", "app_unfurl_url")
_TS = re.compile(r"\d{1,10}(?:\.\d{1,6})?", re.ASCII)
_CHANNEL = re.compile(r"[A-Z0-9]+")
_MENTION_LABEL = re.compile(r"(<[@#!][^<>|]*+)\|[^<>]*+>")
_LIST_MARKER = re.compile(r"^[ \t]*+(?:\w{1,4}\.|[-•◦▪]) ", re.MULTILINE)
_EMPHASIS = re.compile(r"[*_~]")
_WORD = re.compile(r"[^\s`>#|:()\[\]]+")


def parse(channel: str, value: object) -> Message:
    """A message without a valid `ts` is given UNDATED."""
    raw = _within_limit(mapping(value))
    ts, subtype = _ts(raw.get("ts")) or UNDATED, text(raw.get("subtype"))
    typed, own = _own_words(raw)
    quoted = _quoted_words(raw)
    marking = mapping(raw.get("metadata"))
    ours = mapping(marking.get("event_payload")) if marking.get("event_type") == MARKER_TYPE else {}
    has_plan = any(each.get("type") == "plan" for each in mappings(raw.get("blocks")))
    return Message(
        channel=channel,
        ts=ts,
        thread_ts=_ts(raw.get("thread_ts")) or ts,
        text=typed,
        attached="\n".join([*own, *quoted]),
        quoted="\n".join(quoted),
        user=text(raw.get("user")),
        bot_id=text(raw.get("bot_id")),
        bot_name=text(raw.get("username")) or text(mapping(raw.get("bot_profile")).get("name")),
        team=text(raw.get("user_team")) or text(raw.get("team")),
        files=_files(raw),
        edited_ts=_ts(mapping(raw.get("edited")).get("ts")),
        latest_reply=_ts(raw.get("latest_reply")),
        client_id=text(raw.get("client_msg_id")),
        marker=text(ours.get("id")),
        covers=tuple(text(ours.get("covers")).split()),
        is_plan="streaming_state" in raw or has_plan,
        housekeeping=subtype.startswith(_HOUSEKEEPING),
        deleted=subtype == "tombstone",
        opens_assistant_thread=subtype == "assistant_app_thread",
        reactions=tuple(
            Emoji(_emoji_name(each.get("name")), _ids(each.get("users")))
            for each in mappings(raw.get("reactions"))
        ),
        repliers=_ids(raw.get("reply_users")),
    )


def parse_all(channel: str, values: object) -> list[Message]:
    """An entry without a `ts` is left out, because it can be neither ordered nor answered."""
    messages = (parse(channel, each) for each in sequence(values))
    return [each for each in messages if each.ts != UNDATED]


def from_event(body: object) -> Message | None:
    """The new or changed message in an Events API delivery, by webhook or by socket."""
    event = _message_event(body)
    if event.get("subtype") in ("message_deleted", "message_replied"):
        return None
    is_changed = event.get("subtype") == "message_changed"
    return _message_in(event, event.get("message") if is_changed else event)


def change_from_event(body: object) -> Change | None:
    """The edit or deletion in a delivery. A new preview or reply count is neither."""
    event = _message_event(body)
    before = _message_in(event, event.get("previous_message"))
    if event.get("subtype") == "message_deleted":
        gone = before or _message_in(event, {"ts": event.get("deleted_ts")})
        after = gone and Message(gone.channel, gone.ts, gone.thread_ts, deleted=True)
    elif event.get("subtype") == "message_changed":
        after = _message_in(event, event.get("message"))
    else:
        return None
    if after is None or (before and before.digest == after.digest):
        return None
    return Change(before, after)


def latest_from_event(body: object) -> Message | None:
    """A delivery's message as it now stands, be it new, changed or deleted."""
    change = change_from_event(body)
    return change.after if change else from_event(body)


def reaction_from_event(body: object) -> Reacted | None:
    """The reaction that a delivery says was added to a message."""
    event = mapping(mapping(body).get("event"))
    item = mapping(event.get("item"))
    channel, ts = text(item.get("channel")), _ts(item.get("ts"))
    if event.get("type") != "reaction_added" or not (ts and _CHANNEL.fullmatch(channel)):
        return None
    return Reacted(channel, ts, _emoji_name(event.get("reaction")), text(event.get("user")))


def metadata(marker: str, covers: Sequence[str] = ()) -> Json:
    payload = {"id": marker, "covers": " ".join(covers)} if covers else {"id": marker}
    return {"event_type": MARKER_TYPE, "event_payload": payload}


def _within_limit(raw: Json) -> Json:
    """Of a message that is too large, only its author, its place and its text's start are read."""
    if not is_larger_than(raw, LARGEST):
        return raw
    kept = {name: text(raw.get(name))[:LONGEST_TEXT] for name in _ESSENTIALS}
    return kept | {"attachments": [{"text": TOO_LARGE}]}


def _emoji_name(value: object) -> str:
    return without_skin_tone(text(value))


def _ids(values: object) -> tuple[str, ...]:
    return tuple(filter(None, map(text, sequence(values))))


def _message_event(body: object) -> Json:
    event = mapping(mapping(body).get("event"))
    is_message = event.get("type") in ("message", "app_mention")
    return event if is_message and _CHANNEL.fullmatch(text(event.get("channel"))) else {}


def _message_in(event: Json, raw: object) -> Message | None:
    return next(iter(parse_all(text(event.get("channel")), [raw])), None)


def _ts(value: object) -> str:
    return text(value) if _TS.fullmatch(text(value)) else ""


def _own_words(raw: Json) -> tuple[str, list[str]]:
    """The message's text, and the lines that its author laid out beside it."""
    typed, blocks = text(raw.get("text")), mappings(raw.get("blocks"))
    rich = layout.lines([each for each in blocks if each.get("type") == "rich_text"])
    if not typed and not raw.get("bot_id"):
        typed = "\n".join(rich)
    if _repeats(rich, typed, was_composed="client_msg_id" in raw):
        shown = layout.lines([each for each in blocks if each.get("type") != "rich_text"])
    else:
        shown = layout.lines(blocks)
    if _repeats(shown, typed):
        shown = []
    attachments = [each for each in mappings(raw.get("attachments")) if not _is_quoted(each)]
    return typed, [*shown, *layout.lines(attachments)]


def _quoted_words(raw: Json) -> list[str]:
    found = []
    for attachment in filter(_is_quoted, mappings(raw.get("attachments"))):
        found.append("Shared message:" if _is_share(attachment) else "Link preview:")
        copies = [
            mapping(each.get("message")) for each in mappings(attachment.get("message_blocks"))
        ]
        body = layout.lines([each.get("blocks") for each in copies])
        found += layout.lines(attachment | {"message_blocks": None})
        if not _repeats(body, text(attachment.get("text")), was_composed=True):
            found += body
        found += _file_lines(attachment)
    return [*found, *_file_lines(raw)]


def _file_lines(raw: Json) -> list[str]:
    return [line for each in mappings(raw.get("files")) for line in file_payloads.lines(each)]


def _files(raw: Json) -> tuple[File, ...]:
    def held_by(holder: Json) -> list[File]:
        entries = mappings(holder.get("files"))
        return [file for each in entries for file in file_payloads.with_transcript(each)]

    # An app can make up an attachment, and so could have us fetch a file that it may not read.
    shares = [] if raw.get("bot_id") else filter(_is_share, mappings(raw.get("attachments")))
    quoted = [replace(file, is_quoted=True) for each in shares for file in held_by(each)]
    return (*held_by(raw), *quoted)


def _is_share(attachment: Json) -> bool:
    return any(attachment.get(sign) for sign in _SHARE_SIGNS)


def _is_quoted(attachment: Json) -> bool:
    return _is_share(attachment) or any(attachment.get(sign) for sign in _PREVIEW_SIGNS)


def _repeats(lines: list[str], original: str, *, was_composed: bool = False) -> bool:
    """Whether the lines say only what `original` says, formatting aside.

    An app's text may be a mere summary of its blocks, so it must match them word for word.
    Slack's composer writes both, and its text may have extras such as an emoji's skin tone.
    """
    if not lines:
        return True
    words, known = _words("\n".join(lines)), _words(original)
    remaining = iter(known)
    return all(word in remaining for word in words) if was_composed else words == known


def _words(marked_up: str) -> list[str]:
    shown = markup.readable(_MENTION_LABEL.sub(r"\1>", marked_up))
    return _WORD.findall(_EMPHASIS.sub("", _LIST_MARKER.sub("", shown)))
