"""From Slack's file objects to `File`, and what a reader sees of a file without opening it."""

from msgspec.structs import replace

from slack_listener.slack import layout, markup
from slack_listener.slack.decoding import Json, count, mapping, mappings, text
from slack_listener.slack.message import File, FileKind

_DOCUMENT_TYPES = ("quip", "canvas", "email")
_UNAVAILABLE_MODES = ("tombstone", "hidden_by_limit")
_UNAVAILABLE_ACCESS = ("access_denied", "file_not_found", "not_visible")


def parse(raw: Json) -> File:
    kind = _kind(raw)
    name = text(raw.get("name")) or text(raw.get("title")) or "file"
    url = text(raw.get("url_private_download")) or text(raw.get("url_private"))
    return File(
        id=text(raw.get("id")),
        name=f"{name}.md" if kind is FileKind.DOCUMENT else name,
        size=count(raw.get("size")),
        mimetype=text(raw.get("mimetype")),
        url=(text(raw.get("external_url")) or url) if kind is FileKind.EXTERNAL else url,
        kind=kind,
    )


def with_transcript(raw: Json) -> list[File]:
    """The file, and a clip's transcript as a second one unless the message holds all of it."""
    file, transcription = parse(raw), mapping(raw.get("transcription"))
    is_partial = mapping(transcription.get("preview")).get("has_more")
    if not (is_partial or is_being_transcribed(raw)):
        return [file]
    name = f"{file.name}.transcript.vtt"
    return [file, replace(file, name=name, size=0, mimetype="text/vtt", kind=FileKind.TRANSCRIPT)]


def is_being_transcribed(raw: Json) -> bool:
    return mapping(raw.get("transcription")).get("status") == "processing"


def lines(raw: Json) -> list[str]:
    file, preview = parse(raw), mapping(mapping(raw.get("transcription")).get("preview"))
    title, spoken = text(raw.get("title")), text(preview.get("content"))
    details = {
        "title": "" if title in (file.name, raw.get("name")) else title,
        "description": text(raw.get("alt_txt")),
        "subject": ""
        if raw.get("subject") in (title, raw.get("name"))
        else text(raw.get("subject")),
        "from": _listed(raw.get("from"), "original", "address"),
        "to": _listed(raw.get("to"), "original", "address"),
        "cc": _listed(raw.get("cc"), "original", "address"),
        "attachments (not fetched)": _listed(raw.get("attachments"), "filename"),
        "transcript": f"{spoken}…" if spoken and preview.get("has_more") else spoken,
    }
    shown = [f"{label}: {markup.escape(value)}" for label, value in details.items() if value]
    if file.kind is FileKind.EXTERNAL:
        shown.append(f"address: {layout.link(file.url)}")
    return [f"File {markup.escape(file.name)}, {each}" for each in shown]


def _listed(entries: object, *fields: str) -> str:
    """An email's people or attachments, each by the first of these fields that it has."""
    known = ([text(each.get(field)) for field in fields] for each in mappings(entries))
    return ", ".join(next(filter(None, values)) for values in known if any(values))


def _kind(raw: Json) -> FileKind:
    if raw.get("file_access") == "check_file_info":
        return FileKind.STUB
    if raw.get("mode") in _UNAVAILABLE_MODES or raw.get("file_access") in _UNAVAILABLE_ACCESS:
        return FileKind.UNAVAILABLE
    is_canvas = raw.get("mimetype") == "application/vnd.slack-docs"
    if is_canvas or raw.get("filetype") in _DOCUMENT_TYPES:
        return FileKind.DOCUMENT
    if raw.get("is_external") or raw.get("mode") == "external":
        return FileKind.EXTERNAL
    has_address = raw.get("url_private_download") or raw.get("url_private")
    return FileKind.HOSTED if has_address else FileKind.STUB
