"""The limits on what a message may hold."""

import re
from typing import Any

from ..loopback import Json
from ..markup import expand_markdown
from ..records import Refusal

MAX_TEXT_CHARACTERS = 40_000
MAX_MARKDOWN_CHARACTERS = 12_000
MAX_SECTION_CHARACTERS = 3_000
MAX_BUTTON_VALUE_CHARACTERS = 2_000
MAX_BLOCKS = 50
MAX_TASKS = 50
TASK_STATUSES = ("pending", "in_progress", "complete", "error")
EVENT_TYPE = re.compile(r"[\w-]+", re.ASCII)
CONTENT_ARGUMENTS = ("text", "markdown_text", "blocks", "attachments", "chunks")


def message_content(args: Json) -> Json:
    """The `text`, `blocks` and `attachments` that a post or update would store."""
    blocks = args.get("blocks", [])
    if "markdown_text" in args:
        if args.get("text") or blocks:
            raise Refusal("markdown_text_conflict")
        blocks = markdown_blocks(args["markdown_text"])
    content: Json = {"blocks": expanded_blocks(blocks)} if blocks or "blocks" in args else {}
    markdown = "\n\n".join(block["text"] for block in blocks if block["type"] == "markdown")
    if any(block["type"] == "rich_text" for block in blocks):
        markdown = ""  # The Markdown is then only a part of the message.
    content["text"] = markdown or args.get("text", "")[:MAX_TEXT_CHARACTERS]
    if "attachments" in args:
        content["attachments"] = args["attachments"]
    if not (content["text"].strip() or content.get("blocks") or content.get("attachments")):
        raise Refusal("no_text")
    return content


def markdown_blocks(markdown: str) -> list[Json]:
    if len(markdown) > MAX_MARKDOWN_CHARACTERS:
        raise Refusal("msg_too_long")
    return [{"type": "markdown", "text": markdown}] if markdown else []


def expanded_blocks(blocks: Any) -> list[Json]:
    """Blocks as Slack stores them. The limit on their number applies after Markdown expands."""
    if not isinstance(blocks, list) or not all(map(_is_valid, blocks)):
        raise Refusal("invalid_blocks")
    markdown_characters = sum(len(block["text"]) for block in blocks if block["type"] == "markdown")
    if markdown_characters > MAX_MARKDOWN_CHARACTERS:
        raise Refusal("msg_blocks_too_long")
    expanded: list[Json] = []
    for block in blocks:
        expanded += expand_markdown(block["text"]) if block["type"] == "markdown" else [block]
    if len(expanded) > MAX_BLOCKS:
        raise Refusal("invalid_blocks")
    return expanded


def metadata(args: Json) -> tuple[Json, Json]:
    """Fields for the message and for the response: bad metadata is dropped with only a warning."""
    match args.get("metadata"):
        case None:
            return {}, {}
        case {"event_type": str(kind), "event_payload": dict()} if EVENT_TYPE.fullmatch(kind):
            return {"metadata": args["metadata"]}, {}
        case _:
            return {}, {"warning": "invalid_metadata_format"}


def _is_valid(block: Any) -> bool:
    match block:
        case {"type": "markdown", "text": str(text)}:
            return bool(text)
        case {"type": "section", "text": {"text": str(text)}}:
            return 0 < len(text) <= MAX_SECTION_CHARACTERS
        case {"type": "section", "fields": [_, *_]}:
            return "text" not in block
        case {"type": "actions", "elements": [_, *_] as elements}:
            values = (element.get("value", "") for element in elements)
            return all(len(value) <= MAX_BUTTON_VALUE_CHARACTERS for value in values)
        case {"type": "context" | "rich_text", "elements": [_, *_]}:
            return True
        case {"type": "plan", "title": _}:
            tasks = block.get("tasks", [])
            return len(tasks) <= MAX_TASKS and all(map(_is_valid_task, tasks))
        case {"type": "task_card"}:
            return _is_valid_task(block)
        case {"type": "header" | "divider" | "image" | "table" | "file" | "video" | "input"}:
            return True
        case _:
            return False


def _is_valid_task(task: Json) -> bool:
    """Unlike a stream's chunk, a block's task has a `task_id` and rich-text details."""
    rich = all(isinstance(task.get(name, {}), dict) for name in ("details", "output"))
    return rich and {"task_id", "title"} <= task.keys() and task.get("status") in TASK_STATUSES
