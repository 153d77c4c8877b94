"""Files to and from Slack."""

from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

from msgspec.structs import replace

from slack_listener.errors import Unavailable
from slack_listener.settings import Settings
from slack_listener.slack import documents, file_payloads
from slack_listener.slack.client import Client, Refused
from slack_listener.slack.decoding import Json, mapping, text
from slack_listener.slack.message import File, FileKind
from slack_listener.slack.web import TIMEOUT_SECONDS
from slack_listener.thread_key import ThreadKey
from slack_listener.transport import Response

_SLACK_DOMAINS = (".slack.com", ".slack-gov.com", ".slack-edge.com", ".slack-files.com")
_TRANSCRIPT_RETRY_SECONDS = 3


class FileRefused(Exception):
    """This file cannot be had. The message says why, in words fit for the agent."""


class Files:
    def __init__(self, client: Client, settings: Settings) -> None:
        self.limit_bytes = settings.file_limit_bytes
        self.too_large = f"it is over the limit of {settings.file_limit_mb:g} MB"
        self._client = client
        self._settings = settings

    def resolve(self, file: File) -> tuple[list[File], str]:
        """What a stub stands for: the real file, any transcript, and the words shown with it.

        Any other file costs no call, and its words are already in its message.
        """
        if file.kind is not FileKind.STUB:
            return [file], ""
        described = self._describe(file)
        found = file_payloads.with_transcript(described)
        details = "\n".join(file_payloads.lines(described))
        return [replace(each, is_quoted=file.is_quoted) for each in found], details

    def download(self, file: File, to: Path) -> None:
        """Save a file. A canvas or an email is saved as text."""
        files, _ = self.resolve(file)
        content = self._content(files[0])
        partial = to.with_name(f".{to.name}.partial")
        partial.write_bytes(content)
        partial.replace(to)

    def stage(self, name: str, content: bytes) -> str:
        """Send a file's bytes, unseen by anyone until it is shared. Returns its id."""
        data = self._client.call("files.getUploadURLExternal", filename=name, length=len(content))
        try:
            response = self._client.transport.request(
                "POST", text(data.get("upload_url")), TIMEOUT_SECONDS, body=content
            )
        except Unavailable as fault:
            raise Unavailable(f"file upload: {fault}") from fault
        if response.status != 200:
            raise Unavailable(f"file upload: HTTP {response.status}")
        return text(data.get("file_id"))

    def share(self, thread: ThreadKey, file_id: str, name: str) -> None:
        self._client.call(
            "files.completeUploadExternal",
            files=[{"id": file_id, "title": name}],
            channel_id=thread.channel,
            thread_ts=thread.ts,
        )

    def delete(self, file_id: str) -> None:
        """Delete a file of ours, and with it any message that shares it."""
        try:
            self._client.call("files.delete", file=file_id)
        except Refused as refusal:
            if refusal.code not in ("file_not_found", "file_deleted"):
                raise

    def _content(self, file: File) -> bytes:
        match file.kind:
            case FileKind.STUB | FileKind.UNAVAILABLE:
                raise FileRefused("it was deleted, or Slack does not let the app see it")
            case FileKind.EXTERNAL:
                address = quote(file.url, safe=":/?#@&=+,;%")
                raise FileRefused(f"it is not stored in Slack, but at {address}")
            case FileKind.TRANSCRIPT:
                return self._fetch(replace(file, url=self._transcript_url(file))).body
            case FileKind.DOCUMENT:
                # A document and the sign-in page are both HTML, so Slack is asked about access.
                self._describe(file)
                return documents.as_text(self._fetch(file).body.decode(errors="replace")).encode()
            case FileKind.HOSTED:
                return self._fetch(file).body

    def _describe(self, file: File) -> Json:
        try:
            return mapping(self._client.call("files.info", file=file.id).get("file"))
        except Refused as refusal:
            raise FileRefused(f"Slack refused {refusal}") from refusal

    def _transcript_url(self, file: File) -> str:
        described = self._describe(file)
        if file_payloads.is_being_transcribed(described):
            raise Unavailable("Slack is still transcribing the clip", _TRANSCRIPT_RETRY_SECONDS)
        if not described.get("vtt"):
            raise FileRefused("Slack has no transcript of the clip")
        return text(described["vtt"])

    def _fetch(self, file: File) -> Response:
        if file.size > self.limit_bytes:
            raise FileRefused(self.too_large)
        try:
            response = self._client.transport.get(
                file.url, TIMEOUT_SECONDS, headers_for=self._token, limit_bytes=self.limit_bytes
            )
        except Unavailable as fault:
            raise Unavailable(f"file download: {fault}") from fault
        if response.is_redirect:
            raise FileRefused("Slack redirected it too many times")
        if response.status == 429 or response.status >= 500:
            raise Unavailable(f"file download: HTTP {response.status}")
        if response.status != 200:
            raise FileRefused(f"Slack answered HTTP {response.status}")
        if _is_sign_in_page(file, response):
            raise FileRefused("Slack sent its sign-in page; the app may lack the scope files:read")
        if len(response.body) > self.limit_bytes:
            raise FileRefused(self.too_large)
        return response

    def _token(self, url: str) -> dict[str, str]:
        """Each of Slack's hosts needs the token again after a redirect. No other is asked."""
        if not self._is_slack(url):
            raise FileRefused("it is not stored in Slack")
        return {"Authorization": f"Bearer {self._settings.bot_token}"}

    def _is_slack(self, url: str) -> bool:
        try:
            parts, api = urlsplit(url), urlsplit(self._settings.api_url)
        except ValueError:
            return False
        if parts[:2] == api[:2]:
            return True
        # The whole authority is matched, as parsers disagree about `user@host` and backslashes.
        is_plain_host = parts.netloc.replace(".", "").replace("-", "").isalnum()
        return (
            parts.scheme == "https"
            and is_plain_host
            and f".{parts.netloc}".endswith(_SLACK_DOMAINS)
        )


def _is_sign_in_page(file: File, response: Response) -> bool:
    if not response.headers.get("content-type", "").startswith("text/html"):
        return False
    if file.kind is FileKind.DOCUMENT:
        return "redir" in parse_qs(urlsplit(response.url).query)
    return len(response.body) != file.size
