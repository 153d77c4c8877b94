"""A GitHub Enterprise Server: private repositories over HTTP, and their pull requests.

A push must fit git's buffer of 1 MB, as chunked requests are not read.
"""

import base64
import json
import re
import threading
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, urlsplit

from . import git_host
from .git_host import HostedRepository
from .loopback import Hook, HttpRequest, HttpResponse, Json, LoopbackServer, run_hooks

TOKEN = "simulated-github-token-0123456789"
LONGEST = {"title": 256, "body": 65536}

_API_PATH = re.compile(r"/api/v3/repos/([^/]+/[^/]+)(/pulls)?(?:/(\d+))?")
_CALLS = {
    ("GET", False, False): "repos.get",
    ("GET", True, False): "pulls.list",
    ("POST", True, False): "pulls.create",
    ("PATCH", True, True): "pulls.update",
}


class GitHubSimulator:
    """Serves while used as a context manager.

    Hooks see "push" and the API's calls, such as "pulls.create". Before one, a hook may return
    "drop" or an HTTP status. After one, "drop" loses the response.
    """

    def __init__(self, folder: Path) -> None:
        self.token = TOKEN
        self.repositories: dict[str, HostedRepository] = {}
        self.pulls: list[Json] = []
        self.hooks: list[Hook] = []
        self.credentials_seen: set[str] = set()
        self.has_drafts = True
        self.may_push = True
        self._folder = folder
        self._lock = threading.Lock()
        self._server = LoopbackServer(self._respond)
        self.url = self._server.origin
        self.env = {"GITHUB_API_URL": f"{self.url}/api/v3", "GITHUB_TOKEN": TOKEN}

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()

    def add_repository(self, name: str, files: Mapping[str, str | bytes]) -> HostedRepository:
        """`name` is such as "acme/shop"."""
        made = HostedRepository(self._folder / f"{name}.git", f"{self.url}/{name}.git")
        made.commit(files, "Begin")
        self.repositories[name] = made
        return made

    def squash_and_merge(self, pull: Json) -> None:
        """Its base must not have moved. The branch is then deleted."""
        repository = self.repositories[pull["head"]["repo"]["full_name"]]
        head, base = pull["head"]["ref"], pull["base"]["ref"]
        merged = repository.git("commit-tree", f"{head}^{{tree}}", "-p", base, "-m", pull["title"])
        pull["head"]["sha"] = repository.refs[head]
        pull |= {"state": "closed", "merged_at": "2026-01-01T00:00:00Z", "merge_commit_sha": merged}
        repository.git("update-ref", f"refs/heads/{base}", merged)
        repository.git("update-ref", "-d", f"refs/heads/{head}")

    def _respond(self, request: HttpRequest) -> HttpResponse | None:
        target = urlsplit(request.target)
        if self._credential(request) != self.token:
            challenge = {"WWW-Authenticate": 'Basic realm="GitHub"'}
            return HttpResponse.json({"message": "Bad credentials"}, 401, challenge)
        if not target.path.startswith("/api/"):
            serve = partial(git_host.serve, self._folder, request)
            if not self.may_push and "git-receive-pack" in request.target:
                return HttpResponse(403, b"Write access not granted.", "text/plain")
            is_push = target.path.endswith("/git-receive-pack")
            return self._with_hooks("push", {}, serve) if is_push else serve()
        found = _API_PATH.fullmatch(target.path)
        call = found and _CALLS.get((request.method, bool(found[2]), bool(found[3])))
        if not (found and call and found[1] in self.repositories):
            return HttpResponse.json({"message": "Not Found"}, 404)
        args = json.loads(request.body) if request.body else dict(parse_qsl(target.query))
        return self._with_hooks(call, args, partial(self._call, call, found[1], found[3], args))

    def _credential(self, request: HttpRequest) -> str:
        scheme, _, value = request.headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            value = base64.b64decode(value).decode().partition(":")[2]
        self.credentials_seen.update(filter(None, [value]))
        return value

    def _with_hooks(
        self, call: str, args: Json, act: Callable[[], HttpResponse]
    ) -> HttpResponse | None:
        fault = run_hooks(self.hooks, "before", call, args)
        if fault:
            return None if fault == "drop" else HttpResponse.json({"message": "Fault"}, int(fault))
        with self._lock:
            response = act()
        return None if run_hooks(self.hooks, "after", call, args) else response

    def _call(self, call: str, name: str, number: str | None, args: Json) -> HttpResponse:
        pulls = [each for each in self.pulls if each["head"]["repo"]["full_name"] == name]
        for field, most in LONGEST.items():
            if len(args.get(field, "")) > most:
                return _invalid(f"{field} is too long (maximum is {most} characters)")
        if call == "repos.get":
            return HttpResponse.json({"full_name": name})
        if call == "pulls.create":
            return self._create(name, pulls, args)
        if call == "pulls.update":
            pull = pulls[int(number or 0) - 1]
            pull |= {field: args[field] for field in ("title", "body", "state") if field in args}
            return HttpResponse.json(pull)
        listed = [
            each
            for each in reversed(pulls)
            if args.get("state", "open") in ("all", each["state"])
            and args.get("head") in (None, each["head"]["label"])
        ]
        return HttpResponse(200, json.dumps(listed).encode(), "application/json")

    def _create(self, name: str, pulls: list[Json], args: Json) -> HttpResponse:
        repository, head, base = self.repositories[name], args["head"], args["base"]
        label, refs = f"{name.partition('/')[0]}:{head}", repository.refs
        if not (args.get("title") and head in refs and base in refs):
            return _invalid("title, head or base is invalid")
        if args.get("draft") and not self.has_drafts:
            return _invalid("Draft pull requests are not supported in this repository.")
        if not repository.git("rev-list", f"{base}..{head}"):
            return _invalid(f"No commits between {base} and {head}")
        rivals = (each for each in pulls if each["state"] == "open")
        if any((each["head"]["ref"], each["base"]["ref"]) == (head, base) for each in rivals):
            return _invalid(f"A pull request already exists for {label}.")
        pull = {
            "number": len(pulls) + 1,
            "html_url": f"{self.url}/{name}/pull/{len(pulls) + 1}",
            "state": "open",
            "title": args["title"],
            "body": args.get("body"),
            "draft": bool(args.get("draft")),
            "merged_at": None,
            "merge_commit_sha": None,
            "head": {"ref": head, "label": label, "sha": refs[head], "repo": {"full_name": name}},
            "base": {"ref": base},
        }
        self.pulls.append(pull)
        return HttpResponse.json(pull, 201)


def _invalid(message: str) -> HttpResponse:
    return HttpResponse.json(
        {"message": "Validation Failed", "errors": [{"message": message}]}, 422
    )
