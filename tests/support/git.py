"""Real git repositories, on disk and over HTTP on loopback."""

import base64
import os
import subprocess
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from tests.support.sandboxes import web_server


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


def commit(folder, files=None, subject="change"):
    """`files` are texts by path. Returns the commit's id."""
    for path, text in (files or {}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", subject)
    return git(folder, "rev-parse", "HEAD")


def make_origin(path, files=None, branch="main"):
    path.mkdir(parents=True)
    git(path, "init", "-q", "-b", branch)
    commit(path, files, "one")
    return path


@contextmanager
def git_server(root, token=""):
    """Yield the URL of the repositories in `root`. With a token, every call must bring it."""
    signed_in = "Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if token and self.headers["Authorization"] != signed_in:
                self.wfile.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n')
                return
            path, _, query = self.path.partition("?")
            variables = {
                "PATH": os.environ["PATH"],
                "GIT_PROJECT_ROOT": str(root),
                "GIT_HTTP_EXPORT_ALL": "1",
                "REMOTE_USER": "test",
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            }
            reply = subprocess.run(
                ["git", "http-backend"], input=body, env=variables, capture_output=True, check=False
            ).stdout
            status = reply[8:11] if reply.startswith(b"Status: ") else b"200"
            self.wfile.write(b"HTTP/1.0 " + status + b" -\r\n" + reply)

        do_GET = do_POST = serve

    with web_server(Handler) as server:
        yield f"http://127.0.0.1:{server.server_port}"
