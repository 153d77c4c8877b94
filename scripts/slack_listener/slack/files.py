"""Files to and from Slack."""

from pathlib import Path
from urllib.parse import urljoin, urlsplit

from slack_listener.errors import Unavailable
from slack_listener.settings import Settings
from slack_listener.slack.client import TIMEOUT_SECONDS, Client, Refused
from slack_listener.slack.message import File
from slack_listener.thread_key import ThreadKey

_SLACK_DOMAINS = (".slack.com", ".slack-gov.com", ".slack-edge.com", ".slack-files.com")
_REDIRECTS = 5


class FileRefused(Exception):
    """This file cannot be had. The message says why, in words fit for the agent."""


class Files:
    def __init__(self, client: Client, settings: Settings) -> None:
        self.limit_bytes = settings.file_limit_bytes
        self.too_large = f"it is over the limit of {settings.file_limit_mb:g} MB"
        self._client = client
        self._settings = settings

    def download(self, file: File, to: Path) -> None:
        if file.size > self.limit_bytes:
            raise FileRefused(self.too_large)
        content = self._fetch(file)
        partial = to.with_name(f".{to.name}.partial")
        partial.write_bytes(content)
        partial.replace(to)

    def stage(self, name: str, content: bytes) -> str:
        """Send a file's bytes, unseen by anyone until it is shared. Returns its id."""
        import requests  # Not at the top: an idle tick has no use for it.

        data = self._client.call("files.getUploadURLExternal", filename=name, length=len(content))
        try:
            response = requests.post(data["upload_url"], data=content, timeout=TIMEOUT_SECONDS)
            response.raise_for_status()
        except requests.RequestException as error:
            raise Unavailable(f"file upload: {type(error).__name__}") from error
        return str(data["file_id"])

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

    def _fetch(self, file: File) -> bytes:
        import requests
        from urllib3.exceptions import HTTPError

        url, headers = file.url, {"Authorization": f"Bearer {self._settings.bot_token}"}
        # Redirects are followed here: a library drops the token between Slack's own hosts.
        for _ in range(_REDIRECTS):
            if not self._is_slack(url):
                raise FileRefused("it is not stored in Slack")
            try:
                with requests.get(
                    url,
                    headers=headers,
                    allow_redirects=False,
                    stream=True,
                    timeout=TIMEOUT_SECONDS,
                ) as response:
                    content: bytes = response.raw.read(self.limit_bytes + 1, decode_content=True)
            except (requests.RequestException, HTTPError) as error:
                raise Unavailable(f"file download: {type(error).__name__}") from error
            if not response.is_redirect:
                content_type = response.headers.get("Content-Type", "")
                self._check(file, response.status_code, content_type, content)
                return content
            url = urljoin(url, response.headers["Location"])
        raise FileRefused("Slack redirected it too many times")

    def _check(self, file: File, status: int, content_type: str, content: bytes) -> None:
        if status == 429 or status >= 500:
            raise Unavailable(f"file download: HTTP {status}")
        if status != 200:
            raise FileRefused(f"Slack answered HTTP {status}")
        if content_type.startswith("text/html") and len(content) != file.size:
            raise FileRefused("Slack sent its sign-in page; the app may lack the scope files:read")
        if len(content) > self.limit_bytes:
            raise FileRefused(self.too_large)

    def _is_slack(self, url: str) -> bool:
        parts, api = urlsplit(url), urlsplit(self._settings.api_url)
        if parts[:2] == api[:2]:
            return True
        # The whole authority is matched, as parsers disagree about `user@host` and backslashes.
        is_plain_host = parts.netloc.replace(".", "").replace("-", "").isalnum()
        return (
            parts.scheme == "https"
            and is_plain_host
            and f".{parts.netloc}".endswith(_SLACK_DOMAINS)
        )
