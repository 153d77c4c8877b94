"""Bare repositories, served by the real `git http-backend`."""

import os
import subprocess
from collections.abc import Mapping
from email.parser import BytesHeaderParser
from pathlib import Path
from urllib.parse import urlsplit

from .loopback import HttpRequest, HttpResponse

DEFAULT_BRANCH = "main"

# The machine's own git configuration has no say here.
_ENVIRONMENT = {
    "PATH": os.environ.get("PATH", os.defpath),
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "Maintainer" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "maintainer@example.com" for role in ("AUTHOR", "COMMITTER")},
}


class HostedRepository:
    def __init__(self, path: Path, address: str) -> None:
        self.path = path
        self.address = address
        path.mkdir(parents=True)
        self.git("init", "--bare", f"--initial-branch={DEFAULT_BRANCH}")

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        command = ["git", "-C", str(self.path), *arguments]
        ran = subprocess.run(
            command, input=stdin, env=_ENVIRONMENT, capture_output=True, check=True
        )
        return ran.stdout.decode().strip()

    @property
    def refs(self) -> dict[str, str]:
        """The commit of each ref. A branch goes by its short name."""
        listed = self.git("for-each-ref", "--format=%(refname) %(objectname)")
        pairs = (line.split() for line in listed.splitlines())
        return {name.removeprefix("refs/heads/"): commit for name, commit in pairs}

    def commit(
        self, files: Mapping[str, str | bytes], message: str, branch: str = DEFAULT_BRANCH
    ) -> str:
        """Add a commit to a branch, as a maintainer would."""
        parent = self.refs.get(branch)
        stream = [
            f"commit refs/heads/{branch}\n".encode(),
            b"committer Maintainer <maintainer@example.com> now\n",
            _data(message),
            f"from {parent}\n".encode() if parent else b"",
            *(f"M 644 inline {path}\n".encode() + _data(each) for path, each in files.items()),
        ]
        self.git("fast-import", "--date-format=now", stdin=b"".join(stream))
        return self.refs[branch]


def serve(root: Path, request: HttpRequest) -> HttpResponse:
    """Answer one request of git's. The caller has checked who is asking."""
    target = urlsplit(request.target)
    variables = {
        "GIT_PROJECT_ROOT": str(root),
        "GIT_HTTP_EXPORT_ALL": "1",
        "REMOTE_USER": "listener",
        "REQUEST_METHOD": request.method,
        "PATH_INFO": target.path,
        "QUERY_STRING": target.query,
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
    }
    ran = subprocess.run(
        ["git", "http-backend"],
        input=request.body,
        env=_ENVIRONMENT | variables,
        capture_output=True,
        check=False,
    )
    head, _, body = ran.stdout.partition(b"\r\n\r\n")
    headers = BytesHeaderParser().parsebytes(head)
    status = int(headers.get("Status", "200").split()[0])
    return HttpResponse(status, body, headers.get("Content-Type", "text/plain"))


def _data(content: str | bytes) -> bytes:
    raw = content.encode() if isinstance(content, str) else content
    return b"data %d\n%b\n" % (len(raw), raw)
