"""Uploads in their three steps, and downloads."""

import mimetypes
from dataclasses import replace

from ..faults import Outcome
from ..loopback import HttpResponse, Json
from ..markup import live_pings
from ..records import File, Refusal, Upload
from ..workspace import Workspace
from .request import Request

SIGN_IN_PAGE = b"<!DOCTYPE html><html><title>Slack</title><body>Sign in to Slack</body></html>"
NOT_FOUND = Outcome(HttpResponse(404, b"<html>Not Found</html>"), "file_not_found")


def begin_upload(request: Request) -> Json:
    workspace, name = request.workspace, request.args.get("filename")
    if not name or not request.number("length", 0):
        raise Refusal("invalid_arguments")
    mimetype = mimetypes.guess_type(name)[0] or "application/octet-stream"
    file = File(workspace.new_id("F"), name, mimetype, owner=request.caller.user_id)
    workspace.files[file.id] = file
    return {"file_id": file.id, "upload_url": f"{workspace.origin}/upload/{file.id}"}


def receive(workspace: Workspace, file_id: str, content: bytes) -> Outcome:
    file = workspace.files.get(file_id)
    if file is None or file.completed:
        return NOT_FOUND
    workspace.files[file_id] = replace(file, content=content)
    return Outcome(HttpResponse(200, f"OK - {len(content)}".encode(), "text/plain"))


def complete_upload(request: Request) -> Json:
    workspace, args = request.workspace, request.args
    files = [_uploaded(workspace, entry.get("id", "")) for entry in args.get("files", ())]
    if not files:
        raise Refusal("invalid_arguments")
    channel = request.writable_channel("channel_id") if args.get("channel_id") else None
    root = channel.root_of(args.get("thread_ts")) if channel else None
    for file in files:
        workspace.files[file.id] = replace(file, completed=True)
        place = channel.id if channel else None
        workspace.uploads.append(Upload(place, root, file.name, file.content or b"", file.id))
    described = [workspace.describe_file(file) for file in files]
    if channel:
        comment = args.get("initial_comment", "")
        share = {"subtype": "file_share", "text": comment, "files": described}
        workspace.add_message(channel, request.author | share, root)
        workspace.pings.extend(live_pings(comment))
    return {"files": described}


def info(request: Request) -> Json:
    return {"file": request.workspace.describe_file(_existing(request))}


def delete(request: Request) -> Json:
    workspace, file = request.workspace, _existing(request)
    if file.owner != request.caller.user_id:
        raise Refusal("cant_delete_file")
    workspace.files[file.id] = replace(file, content=None, completed=True, deleted=True)
    workspace.uploads[:] = [each for each in workspace.uploads if each.file_id != file.id]
    for channel in workspace.channels.values():
        for ts, message in list(channel.messages.items()):
            shared = message.get("files", [])
            others = [each for each in shared if each.get("id") != file.id]
            if shared and not others:
                workspace.remove_message(channel, ts)
            elif others != shared:
                workspace.change_message(channel, ts, {"files": others})
    return {}


def download(workspace: Workspace, file_id: str, token: str) -> Outcome:
    try:
        workspace.caller(token).require("files:read")
    except Refusal as refusal:
        return Outcome(HttpResponse(200, SIGN_IN_PAGE), refusal.code)
    file = workspace.files.get(file_id)
    if file is None or file.content is None:
        return NOT_FOUND
    if file.redirect_to:
        return Outcome(HttpResponse(302, headers={"Location": file.redirect_to}))
    return Outcome(HttpResponse(200, file.content, file.mimetype))


def _existing(request: Request) -> File:
    file = request.workspace.files.get(request.args.get("file", ""))
    if file is None:
        raise Refusal("file_not_found")
    if file.deleted:
        raise Refusal("file_deleted")
    return file


def _uploaded(workspace: Workspace, file_id: str) -> File:
    file = workspace.files.get(file_id)
    if file is None or file.content is None or file.completed:  # an id completes only once
        raise Refusal("file_not_found")
    return file
