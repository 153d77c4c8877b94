"""The results of set-ups, kept for new threads to start from.

A result never changes once it is ready. A thread that uses one links to it as its `base`, and a
result stays for as long as any thread does. Those of one recipe share a folder and its lock.
"""

import fcntl
import hashlib
import os
import re
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

import msgspec

from slack_listener.agent import folders
from slack_listener.agent.checkout import setup
from slack_listener.agent.checkout.mirrors import Heads, Mirrors
from slack_listener.agent.checkout.repositories import CheckoutFailed
from slack_listener.agent.checkout.shell import CANCELLED
from slack_listener.agent.folders import SandboxFolder
from slack_listener.agent.interface import Job
from slack_listener.times import DAY_SECONDS

FRESH_SECONDS = DAY_SECONDS
RETRY_SECONDS = 0.02

_PREPARED = "prepared"
_READY = "ready"

# These are matched at any depth, against a path.
_DEPENDENCY_FILES = (
    r"[^/]*[.-]lock(\.json|\.ya?ml|b|file)?|[^/]*(requirements|constraints)[^/]*\.(txt|in)",
    r"requirements/.*|pyproject\.toml|setup\.(py|cfg)|Pipfile|environment\.ya?ml|pylock[^/]*\.toml",
    r"package\.json|npm-shrinkwrap\.json|pnpm-workspace\.yaml|\.npmrc|\.yarnrc\.yml|deno\.jsonc?",
    r"go\.(mod|sum|work)|Cargo\.toml|rust-toolchain(\.toml)?|Gemfile|[^/]*\.gemspec|mix\.exs",
    r"pom\.xml|[^/]*\.gradle(\.kts)?|libs\.versions\.toml|build\.sbt|composer\.json|pubspec\.yaml",
    r"[^/]*\.(cs|fs)proj|Directory\.Packages\.props|Package\.(swift|resolved)|vcpkg\.json",
    r"conanfile\.(txt|py)|Makefile|[Jj]ustfile|\.gitmodules|\.tool-versions|\.?mise\.toml",
    r"\.nvmrc|\.(python|node|ruby)-version|\.openhands/setup\.sh",
)
_DEPENDENCY_FILE = rf"(?:^|/)(?:{'|'.join(_DEPENDENCY_FILES)})$"
_LIST = f'git ls-tree -r -z "$commit" && {{ git show "$commit:{setup.SCRIPT}" 2>/dev/null || :; }}'


def recipe_of(job: Job, steps: Sequence[setup.Step], mirrors: Mirrors, heads: Heads) -> str:
    """A digest of all that a set-up is given, so that only equal set-ups share a result."""
    inputs = []
    for repository, head in heads.items():
        printed = mirrors.read(_LIST, repository, head).decode(errors="replace")
        *entries, script = printed.split("\0")
        # A file that the command names, such as a script of its own, counts as well.
        words = re.findall(r"[\w./-]+", job.setup or script)
        named = {os.path.normpath(each).removeprefix(f"{repository.folder}/") for each in words}
        files = [entry for entry in entries if _is_dependency(entry, named)]
        inputs.append((repository, head.branch, files))
    given = (steps, inputs, job.secrets, job.environment, sorted(job.network))
    return hashlib.sha256(msgspec.json.encode(given, order="sorted")).hexdigest()[:32]


class Results:
    """The results of one recipe. Hold `locked(results.path)` to use it."""

    def __init__(self, state_dir: Path, recipe: str) -> None:
        self.path = state_dir / _PREPARED / recipe

    def fresh(self) -> SandboxFolder | None:
        return next((SandboxFolder(each) for each in self.path.iterdir() if _is_fresh(each)), None)

    def begin(self) -> SandboxFolder:
        """An empty folder for a set-up. What an interrupted one left is deleted."""
        for each in self.path.iterdir():
            if not (each / _READY).exists():
                folders.remove(each)
        result = SandboxFolder(self.path / uuid.uuid4().hex)
        result.create()
        return result

    def finish(self, result: SandboxFolder) -> None:
        """Its sandbox must have ended."""
        result.create()  # The set-up may have made its folders unreadable.
        for leftover in (result.tmp, result.shared_memory, result.work / "outbox"):
            folders.remove(leftover)
        (result.root / _READY).touch()


def retire(result: SandboxFolder) -> None:
    """No further thread is to start from it."""
    with suppress(FileNotFoundError):
        os.utime(result.root / _READY, (0, 0))


def prune(state_dir: Path) -> None:
    """Delete the results that are too old for a new thread, and that no thread uses."""
    called_off = Event()
    called_off.set()  # A recipe that is in use is passed over.
    for recipe in (state_dir / _PREPARED).glob("*"):
        with suppress(CheckoutFailed), locked(recipe, called_off):
            stale = [each for each in recipe.iterdir() if not _is_fresh(each)]
            threads = state_dir.glob("threads/*") if stale else ()
            used = {SandboxFolder(each).base.resolve() for each in threads}
            for result in stale:
                if result.resolve() not in used:
                    folders.remove(result)
            if not any(recipe.iterdir()):
                recipe.rmdir()


@contextmanager
def locked(folder: Path, called_off: Event) -> Iterator[None]:
    """Make the folder, and hold it against other threads and ticks."""
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = _take(folder)
        if descriptor is not None:
            break
        if called_off.wait(RETRY_SECONDS):
            raise CheckoutFailed(CANCELLED)
    try:
        yield
    finally:
        os.close(descriptor)


def _take(folder: Path) -> int | None:
    """The descriptor that holds the lock, or None if it cannot be had just now."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return None
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(descriptor), folder.stat()):  # It may have been pruned.
            return descriptor
    os.close(descriptor)
    return None


def _is_fresh(result: Path) -> bool:
    try:
        return abs(time.time() - (result / _READY).stat().st_mtime) < FRESH_SECONDS
    except FileNotFoundError:
        return False


def _is_dependency(entry: str, named: set[str]) -> bool:
    """`entry` is a line of `git ls-tree`."""
    description, _, path = entry.partition("\t")
    is_submodule = " commit " in description
    return is_submodule or path in named or bool(re.search(_DEPENDENCY_FILE, path))
