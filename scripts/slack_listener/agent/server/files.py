"""A thread's files on its server: the repository, skills and the outbox."""

import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import urllib3
from msgspec import Struct

from slack_listener.agent import folders
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import FILES_PER_TURN
from slack_listener.agent.repository import GIT_SECONDS, GITHUB_HELPER, CloneFailed
from slack_listener.agent.server.api import Server, assignments
from slack_listener.errors import Unavailable

_CREATE = """
mkdir -p "$work" "$tmp" && chmod 700 "$root" || exit 2
[ -e "$work/repository" ] || [ -L "$work/repository" ]
"""

# The cache only lends its objects, so threads need no lock, and a failed update costs only time.
_CLONE = """
set -a; . "$private"; set +a; rm -f "$private"
git() { command git ${GITHUB_TOKEN:+-c "credential.https://github.com.helper=$helper"} "$@"; }
cache="$caches/$(printf %s "$address" | git hash-object --stdin)"
git init -q --bare "$cache" &&
    git -C "$cache" fetch -q --prune -- "$address" '+refs/heads/*:refs/heads/*'
trap 'rm -rf "$staging"' EXIT
git clone -q --no-local --reference-if-able "$cache" --dissociate -- "$address" "$staging" &&
    { [ -e "$target" ] || mv "$staging" "$target"; }
"""

# Each entry is a letter for its kind, then its path. `find` follows no link.
_TAKE_OUTBOX = r"""
if [ ! -e "$taken" ]; then
    [ -d "$outbox" ] && [ ! -L "$outbox" ] || exit 0
    mkdir -p "${taken%/*}" && chmod 700 "$outbox" && mv "$outbox" "$taken" || exit
fi
cd "$taken" && find . -type d \
    -o ! -type f -exec printf 'S%s\0' {} + \
    -o -size +"$limit"c -exec printf 'L%s\0' {} + \
    -o -size 0 -exec printf 'E%s\0' {} + \
    -o -exec printf 'F%s\0' {} +
"""


class _Skill(Struct):
    name: str
    content: str
    triggers: list[str]
    source: str | None
    description: str | None
    is_agentskills_format: bool
    disable_model_invocation: bool


class _Skills(Struct):
    skills: list[_Skill]


class ServerFolder:
    """Laid out like a thread's folder on this machine, but under `base` on the server."""

    def __init__(self, server: Server, base: Path, paths: ThreadFolder) -> None:
        self.paths = paths
        self._server = server
        self._base = base

    def attach(self, file: Path) -> Path:
        path = self.paths.attachments / file.name
        self._server.upload(path, file.read_bytes())
        return path

    def create(self, repository: str, secrets: Mapping[str, str]) -> None:
        paths = self.paths
        made = self._server.shell(_CREATE, root=paths.root, work=paths.work, tmp=paths.tmp)
        if made.exit_code not in (0, 1):
            raise OSError(made.stderr)
        if repository and made.exit_code:
            self._clone(repository, secrets)

    def remove(self) -> None:
        self._server.shell('chmod -R u+rwX "$root"; rm -rf "$root"', root=self.paths.root)

    def install_skills(self, sources: Sequence[str]) -> list[dict[str, Any]]:
        """Copy the skills' folders over, and have the server parse them."""
        if not sources:
            return []
        shelf = self.paths.root / ".agents" / "skills"
        for source in map(Path, sources):
            for file in filter(Path.is_file, source.rglob("*")):
                if ".git" not in (relative := file.relative_to(source)).parts:
                    self._server.upload(shelf / source.name / relative, file.read_bytes())
        only_ours = dict.fromkeys(("load_public", "load_user", "load_org"), False)
        body = {**only_ours, "project_dir": str(self.paths.root)}
        found = self._server.call("POST", "/api/skills", _Skills, json=body).skills
        skills = [each for each in found if Path(each.source or "").is_relative_to(shelf)]
        if len(skills) < len(sources):
            raise OSError(f"the server could read only {len(skills)} of {', '.join(sources)}")
        return [_skill_definition(each) for each in skills]

    def collect(self, into: Path, limit_bytes: int) -> None:
        """A file that will not be sent is not fetched. A blank of its kind lets the turn say so."""
        taken = self.paths.sending / into.name
        outbox = self.paths.work / "outbox"
        listed = self._server.shell(_TAKE_OUTBOX, outbox=outbox, taken=taken, limit=limit_bytes)
        kinds = {Path(each[1:]): each[0] for each in (listed.stdout or "").split("\0")[:-1]}
        staging = into.with_name(f"{into.name}.part")
        folders.remove(staging)
        fetched = 0
        for name, kind in sorted(kinds.items()):
            if name.is_absolute() or ".." in name.parts:
                continue
            path = staging / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if kind == "F" and fetched < FILES_PER_TURN and str(name).isprintable():
                self._download(taken / name, path, limit_bytes)
                fetched += path.exists()
            elif kind == "S":
                path.symlink_to(path.name)
            else:
                with path.open("wb") as blank:
                    blank.truncate({"L": limit_bytes + 1, "E": 0}.get(kind, 1))
        if staging.exists():
            staging.rename(into)

    def _download(self, source: Path, target: Path, limit_bytes: int) -> None:
        query = {"path": str(source)}
        with self._server.send("GET", "/api/file/download", params=query, stream=True) as response:
            if response.status_code in (400, 404):  # Gone, or its name did not survive listing.
                target.symlink_to(target.name)
                return
            try:
                body = self._server.check(response).raw
                target.write_bytes(body.read(limit_bytes + 1, decode_content=True))
            except urllib3.exceptions.HTTPError as error:
                raise Unavailable(f"{source} was cut short: {error}") from error

    def _clone(self, address: str, secrets: Mapping[str, str]) -> None:
        staging = self.paths.root / f"cloning-{uuid.uuid4().hex}"
        # The server keeps a record of every command, so credentials travel in a file.
        private = staging.with_suffix(".env")
        variables = {**secrets, "address": address, "GIT_TERMINAL_PROMPT": 0}
        self._server.upload(private, assignments(variables).encode())
        command = self._server.start_shell(
            _CLONE,
            GIT_SECONDS,
            private=private,
            helper=GITHUB_HELPER,
            caches=self._base / "repositories",
            staging=staging,
            target=self.paths.work / "repository",
        )
        if (output := self._server.wait_for_shell(command, GIT_SECONDS + 10)).exit_code:
            raise CloneFailed((output.stderr or "git ran out of time").strip())


def _skill_definition(skill: _Skill) -> dict[str, Any]:
    return {
        "name": skill.name,
        "content": skill.content,
        "trigger": {"type": "keyword", "keywords": skill.triggers} if skill.triggers else None,
        "source": skill.source,
        "description": skill.description,
        "is_agentskills_format": skill.is_agentskills_format,
        "disable_model_invocation": skill.disable_model_invocation,
    }
