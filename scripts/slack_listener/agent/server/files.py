"""A thread's files on its server: attachments, skills and the outbox."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import urllib3
from msgspec import Struct

from slack_listener.agent import folders
from slack_listener.agent.checkout import mirrors
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import FILES_PER_TURN
from slack_listener.agent.server.api import Server
from slack_listener.errors import Unavailable
from slack_listener.thread_key import ThreadKey

_REMOVE = 'chmod -R u+rwX "$root"; rm -rf "$root"'

_LIST_THREADS = '[ ! -d "$threads" ] || ls "$threads"'
_STOP_IF_TOUCHED = '[ -z "$(find "$root" -mmin -"$minutes" -print -quit)" ] || exit 1'

# Each entry is a letter for its kind, then its path. `find` follows no link. It goes one level and
# one entry further than a listing here does, so that the turn can say that files were left out.
_TAKE_OUTBOX = r"""
if [ ! -e "$taken" ]; then
    [ -d "$outbox" ] && [ ! -L "$outbox" ] || exit 0
    mkdir -p "${taken%/*}" && chmod 700 "$outbox" && mv "$outbox" "$taken" || exit
fi
cd "$taken" && find . -maxdepth "$depth" -type d \
    -o ! -type f -exec printf 'S%s\0' {} + \
    -o -size +"$limit"c -exec printf 'L%s\0' {} + \
    -o -size 0 -exec printf 'E%s\0' {} + \
    -o -exec printf 'F%s\0' {} + | head -z -n "$entries"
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
    """It is laid out like a thread's folder on this machine, but on the server."""

    def __init__(self, server: Server, paths: ThreadFolder) -> None:
        self.paths = paths
        self._server = server

    def attach(self, file: Path) -> Path:
        path = self.paths.attachments / file.name
        self._server.upload(path, file.read_bytes())
        return path

    def remove(self) -> None:
        self._server.shell(_REMOVE, root=self.paths.root)

    def mark_served(self, action: str) -> None:
        """The server keeps no sign that the tick has begun on an action, so this file is one."""
        self._server.upload(self.paths.root / "served", action.encode())

    def was_served(self, action: str) -> bool:
        return download(self._server, str(self.paths.root / "served"), 100) == action.encode()

    def install_skills(self, sources: Sequence[str]) -> list[dict[str, Any]]:
        """Copy the skills' folders over, and have the server parse them."""
        if not sources:
            return []
        shelf = self.paths.root / ".agents" / "skills"
        for source in map(Path, sources):
            for file in filter(Path.is_file, source.rglob("*")):
                relative = file.relative_to(source)
                if ".git" not in relative.parts:
                    self._server.upload(shelf / source.name / relative, file.read_bytes())
        only_ours = dict.fromkeys(("load_public", "load_user", "load_org"), False)
        body = {**only_ours, "project_dir": str(self.paths.root)}
        found = self._server.call("POST", "/api/skills", _Skills, json=body).skills
        skills = [each for each in found if Path(each.source or "").is_relative_to(shelf)]
        if len(skills) < len(sources):
            raise OSError(f"the server could read only {len(skills)} of {', '.join(sources)}")
        return [_skill_definition(each) for each in skills]

    def collect(self, into: Path, limit_bytes: int) -> None:
        """A file that will not be sent is not fetched. A placeholder lets the turn say why."""
        taken = self.paths.sending / into.name
        outbox = self.paths.work / "outbox"
        bounds = {"depth": folders.LISTED_DEPTH + 1, "entries": folders.LISTED_ENTRIES + 1}
        listed = self._server.shell(
            _TAKE_OUTBOX, outbox=outbox, taken=taken, limit=limit_bytes, **bounds
        )
        kinds = {Path(each[1:]): each[0] for each in (listed.stdout or "").split("\0")[:-1]}
        staging = into.with_name(f"{into.name}.part")
        folders.remove(staging)
        fetched = 0
        for name, kind in sorted(kinds.items()):
            if _leads_elsewhere(name, kinds):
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
        content = download(self._server, str(source), limit_bytes + 1)
        if content is None:  # It has gone, or its name did not survive listing.
            target.symlink_to(target.name)
        else:
            target.write_bytes(content)


def download(server: Server, path: str, limit_bytes: int) -> bytes | None:
    """The start of a file, or None if there is no such file."""
    with server.send("GET", "/api/file/download", params={"path": path}, stream=True) as response:
        if response.status_code in (400, 404):
            return None
        try:
            return bytes(server.check(response).raw.read(limit_bytes, decode_content=True))
        except urllib3.exceptions.HTTPError as error:
            raise Unavailable(f"{path} was cut short: {error}") from error


def prune(
    server: Server,
    base: Path,
    channels: Collection[str],
    kept: Collection[ThreadKey],
    unused_seconds: float,
) -> None:
    """Delete the caches, and the folders of threads not `kept`, that have been unused so long.

    Listeners may share a server, so only the folders of these channels are looked at.
    """
    variables = mirrors.prune_variables(base, unused_seconds)
    server.shell(mirrors.PRUNE, **variables)
    for name in (server.shell(_LIST_THREADS, threads=base / "threads").stdout or "").split():
        channel, _, ts = name.partition("-")
        thread = ThreadKey(channel, ts)
        if channel in channels and re.fullmatch(r"\d+\.\d+", ts) and thread not in kept:
            root = ThreadFolder(base, thread).root
            server.shell(f"{_STOP_IF_TOUCHED}\n{_REMOVE}", root=root, minutes=variables["minutes"])


def _leads_elsewhere(name: Path, listed: Collection[Path]) -> bool:
    """A server that the agent has taken over could list such a path, or one through a link."""
    return name.is_absolute() or ".." in name.parts or any(each in listed for each in name.parents)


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
