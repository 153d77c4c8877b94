"""Streamed messages: text and task cards that grow until stopped or expired."""

import math
from dataclasses import replace
from typing import Any

from ..channel import Channel
from ..loopback import Json
from ..markup import expand_markdown
from ..records import Refusal, Stream, StreamContent
from ..workspace import Workspace
from .content import MAX_TASKS, TASK_STATUSES, expanded_blocks, markdown_blocks, metadata
from .posting import accepted
from .request import Request

MAX_STREAM_BYTES = 11_000
APPENDED_FIELDS = ("details", "output")


def start(request: Request) -> Json:
    workspace = request.workspace
    if not workspace.streams_enabled:
        raise Refusal("feature_not_enabled")
    channel = request.writable_channel()
    root = channel.root_of(request.args.get("thread_ts"))
    if root is None or channel.messages[root].get("subtype") == "tombstone":
        raise Refusal("invalid_thread_ts")
    _check_recipient(request, channel)
    if request.args.get("task_display_mode", "timeline") not in ("timeline", "plan"):
        raise Refusal("invalid_arguments")
    content = _extended(StreamContent(), request)
    ts = workspace.add_message(channel, request.author | _shown(content, "in_progress"), root)
    workspace.streams[channel.id, ts] = Stream(channel.id, ts, content, workspace.now())
    return accepted(request, channel, ts)


def append(request: Request) -> Json:
    channel, stream = _open_stream(request)
    if not (request.args.get("markdown_text") or request.args.get("chunks")):
        raise Refusal("no_text")
    stream.content = _extended(stream.content, request)
    stream.touched_at = request.workspace.now()
    request.workspace.change_message(channel, stream.ts, _shown(stream.content, "in_progress"))
    return accepted(request, channel, stream.ts)


def stop(request: Request) -> Json:
    channel, stream = _open_stream(request)
    content = _with_blocks(_extended(stream.content, request), request.args.get("blocks", []))
    _check_size(content)
    stream.content = content
    marker, warning = metadata(request.args)
    close(request.workspace, stream, marker)
    return accepted(request, channel, stream.ts) | warning


def close(workspace: Workspace, stream: Stream, marker: Json | None = None) -> None:
    """End a stream, for whatever reason. Tasks that were still running show as errors."""
    del workspace.streams[stream.channel, stream.ts]
    tasks = {
        task_id: task | {"status": "error"} if task["status"] == "in_progress" else task
        for task_id, task in stream.content.tasks.items()
    }
    fields = _shown(replace(stream.content, tasks=tasks), "completed") | (marker or {})
    workspace.change_message(workspace.channels[stream.channel], stream.ts, fields)


def expire(workspace: Workspace) -> None:
    """Close the streams whose time is up. Runs before anything that could see one."""
    now, idle_seconds = workspace.now(), workspace.stream_idle_seconds or math.inf
    for stream in list(workspace.streams.values()):
        too_old = now - float(stream.ts) >= workspace.stream_lifetime_seconds
        if too_old or now - stream.touched_at >= idle_seconds:
            close(workspace, stream)


def _check_recipient(request: Request, channel: Channel) -> None:
    for name in ("recipient_user_id", "recipient_team_id"):
        if channel.kind != "im" and not request.args.get(name):
            raise Refusal(f"missing_{name}")
    recipient = request.args.get("recipient_user_id")
    if recipient and recipient not in request.workspace.users:
        raise Refusal("invalid_arguments")


def _open_stream(request: Request) -> tuple[Channel, Stream]:
    channel = request.writable_channel()
    key = channel.id, request.own_message_ts(channel, otherwise="message_not_owned_by_app")
    if key in request.workspace.stopped_by_user:
        raise Refusal("stopped_by_user")
    if key not in request.workspace.streams:
        raise Refusal("message_not_in_streaming_state")
    return channel, request.workspace.streams[key]


def _extended(content: StreamContent, request: Request) -> StreamContent:
    text, chunks = request.args.get("markdown_text"), request.args.get("chunks")
    if text and chunks:
        raise Refusal("cannot_provide_both_markdown_text_and_chunks")
    if not (text or chunks):
        return content
    mode = "markdown_text" if text else "chunks"
    if content.mode not in (None, mode):
        raise Refusal("streaming_mode_mismatch")
    for chunk in chunks or [{"type": "markdown_text", "text": text}]:
        content = _with_chunk(content, chunk)
    if not request.workspace.stream_size_checked_at_stop:
        _check_size(content)
    return replace(content, mode=mode)


def _with_chunk(content: StreamContent, chunk: Any) -> StreamContent:
    match chunk:
        case {"type": "markdown_text", "text": str(text)}:
            markdown_blocks(text)  # refuses one that is too long
            return replace(content, text=content.text + text)
        case {"type": "plan_update", "title": str(title)} if title:
            return replace(content, title=title)
        case {"type": "task_update", "id": str(), "title": str(title)} if title:
            return _with_task(content, chunk)
        case {"type": "blocks", "blocks": blocks}:
            return _with_blocks(content, blocks)
        case _:
            raise Refusal("invalid_chunks")


def _with_blocks(content: StreamContent, blocks: Any) -> StreamContent:
    return replace(content, blocks=(*content.blocks, *expanded_blocks(blocks)))


def _with_task(content: StreamContent, chunk: Json) -> StreamContent:
    """For one task id, the title and status replace, but details and output append."""
    earlier = content.tasks.get(chunk["id"], dict.fromkeys(APPENDED_FIELDS, ""))
    added = {name: chunk.get(name, "") for name in APPENDED_FIELDS}
    all_text = all(isinstance(text, str) for text in added.values())
    if not all_text or chunk.get("status") not in TASK_STATUSES:
        raise Refusal("invalid_chunks")
    task = earlier | {name: value for name, value in chunk.items() if name not in ("type", "id")}
    task |= {"task_id": chunk["id"]} | {name: earlier[name] + added[name] for name in added}
    tasks = content.tasks | {chunk["id"]: task}
    if len(tasks) > MAX_TASKS:
        raise Refusal("invalid_chunks")
    return replace(content, tasks=tasks)


def _check_size(content: StreamContent) -> None:
    cards = (task[name] for task in content.tasks.values() for name in ("title", *APPENDED_FIELDS))
    if len("".join([content.text, content.title, *cards]).encode()) > MAX_STREAM_BYTES:
        raise Refusal("msg_too_long")


def _shown(content: StreamContent, state: str) -> Json:
    plan = {"type": "plan", "title": content.title, "tasks": list(content.tasks.values())}
    cards = [plan] if content.title or content.tasks else []
    blocks = [*cards, *expand_markdown(content.text), *content.blocks]
    return {"text": content.text, "blocks": blocks, "streaming_state": state}
