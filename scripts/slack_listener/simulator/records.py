"""The things a workspace holds, other than its channels."""

from dataclasses import dataclass, field
from typing import Any

from .loopback import Json


class Refusal(Exception):
    """Slack's `{"ok": false, "error": code}`, with any further fields of that response."""

    def __init__(self, code: str, **details: Any) -> None:
        super().__init__(code)
        self.code = code
        self.details = details


@dataclass(frozen=True)
class Caller:
    """Whom a token speaks for."""

    kind: str  # bot, user or app
    user_id: str
    bot_id: str
    scopes: set[str]

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise Refusal("missing_scope", needed=scope, provided=",".join(sorted(self.scopes)))


@dataclass(frozen=True)
class File:
    id: str
    name: str
    mimetype: str
    content: bytes | None = None  # None until it is uploaded
    redirect_to: str | None = None
    completed: bool = False
    owner: str = ""  # the user whose token uploaded it
    deleted: bool = False
    fields: Json = field(default_factory=dict)  # what its description has besides the usual


@dataclass(frozen=True)
class Upload:
    """A file that the app finished uploading."""

    channel: str | None
    thread_ts: str | None
    name: str
    content: bytes
    file_id: str = field(default="", compare=False)


@dataclass(frozen=True)
class Ephemeral:
    """A post that one person was shown."""

    channel: str
    thread_ts: str | None
    user: str
    text: str


@dataclass(frozen=True)
class StreamContent:
    """What a stream shows. Each accepted call replaces it whole, so a refused one leaves none."""

    mode: str | None = None  # markdown_text or chunks, fixed by the first call that has either
    text: str = ""
    title: str = ""
    tasks: dict[str, Json] = field(default_factory=dict)
    blocks: tuple[Json, ...] = ()


@dataclass
class Stream:
    channel: str
    ts: str
    content: StreamContent
    touched_at: float


@dataclass(frozen=True)
class ApiCall:
    """One request as the server saw it. A dropped connection has status 0."""

    method: str
    args: Json
    at: float
    status: int
    error: str | None
