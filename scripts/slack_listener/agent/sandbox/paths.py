"""Which of the machine's files the agent sees, and under which names."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from slack_listener.agent.folders import SandboxFolder
from slack_listener.agent.interface import Isolation

ROOT = Path("/thread")
TMP = Path("/tmp")


class View(NamedTuple):
    readable: list[Path]  # No path here is a link, or lies inside another.
    links: dict[Path, Path]

    def shows(self, folder: Path) -> bool:
        """Whether anything in the folder can be read."""
        names = [*self.readable, *self.links]
        return is_within(folder, names) or any(name.parent == folder for name in names)


def seen_by_agent(folder: SandboxFolder, path: Path, isolation: Isolation) -> str:
    """The agent's name for a path in the thread's folder. In a sandbox, all threads share it."""
    if isolation is not Isolation.SANDBOX:
        return str(path)
    if path.is_relative_to(folder.tmp):
        return str(TMP / path.relative_to(folder.tmp))
    return str(ROOT / path.relative_to(folder.root))


def view_of(wanted: Iterable[Path], private: Iterable[Path]) -> View:
    """The wanted paths that exist, without any private path that lies inside one."""
    hidden = {path.resolve() for path in private}
    targets = {path: path.resolve() for path in wanted if path.is_absolute() and path.exists()}
    parts = {part for target in targets.values() for part in around(target, hidden)}
    links = {part: part.readlink() for part in parts if part.is_symlink()}
    links |= {name: target for name, target in targets.items() if name != target}
    readable = {part for part in parts if part not in links}
    taken = {*readable, *links}
    return View(
        sorted(path for path in readable if readable.isdisjoint(path.parents)),
        {link: links[link] for link in sorted(links) if taken.isdisjoint(link.parents)},
    )


def around(root: Path, hidden: Collection[Path]) -> Iterator[Path]:
    """`root`, or if a hidden path lies inside it, all of that path's siblings at every level.

    Covering the hidden path instead would not hold: Landlock has no exceptions, and a mount over
    a file comes off when an editor replaces that file.
    """
    if root in hidden:
        return
    if root.is_symlink() or not _is_ancestor(root, hidden):
        yield root
        return
    with suppress(PermissionError):
        for child in root.iterdir():
            yield from around(child, hidden)


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return not {path, *path.parents}.isdisjoint(folders)


def _is_ancestor(folder: Path, others: Iterable[Path]) -> bool:
    prefix = str(folder).rstrip("/") + "/"  # Comparing text is several times quicker.
    return any(str(other).startswith(prefix) for other in others)
