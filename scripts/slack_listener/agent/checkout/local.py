"""Making a thread's checkout ready on this machine, before its agent starts."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import msgspec

from slack_listener import logs
from slack_listener.agent import folders
from slack_listener.agent.checkout import guidance, prepared, setup
from slack_listener.agent.checkout.git import Git
from slack_listener.agent.checkout.local_shell import LocalShell, Spawner
from slack_listener.agent.checkout.mirrors import Heads
from slack_listener.agent.checkout.repositories import CheckoutFailed, Repository
from slack_listener.agent.checkout.shell import CANCELLED, Shell
from slack_listener.agent.events import Event, HostTried
from slack_listener.agent.folders import SandboxFolder, ThreadFolder
from slack_listener.agent.interface import Isolation, Job
from slack_listener.agent.sandbox import bubblewrap
from slack_listener.agent.sandbox.instance import NOTES_PER_RESULT, Instance
from slack_listener.agent.sandbox.processes import Supervisor
from slack_listener.agent.sandbox.spec import spec_for
from slack_listener.settings import Settings

# `cp -a` copies a link as a link, and nothing writes to a result while it is read.
_COPY = 'cp -a --reflink=auto -- "$result/work" "$result/home" "$root"'

# What the set-up changed in tracked files is kept, unless the new commits change them too.
_CATCH_UP = r"""
cd "$work/$folder" && git fetch -q --prune --no-auto-gc --no-recurse-submodules "$mirror" \
    '+refs/heads/*:refs/remotes/origin/*' '+refs/tags/*:refs/tags/*' || exit
[ -n "$commit" ] && [ "$(git rev-parse HEAD)" != "$commit" ] || exit 0
git update-index -q --refresh
git reset -q --keep "$commit" || git reset -q --hard "$commit"
"""

# The kernel refuses to rename a folder of an overlay's lower layer, and only `mv` falls back.
_ABOUT_OVERLAY = "\nTo rename a folder that was there at the start, use `mv`, not `git mv`."


class _Record(msgspec.Struct):
    """What the agent was told when the thread began. It stays the same, for the prompt's cache."""

    repositories: tuple[Repository, ...] = ()
    guidance: str = ""
    setup: str = ""
    origins: dict[str, str] = {}  # By folder, these are the addresses that the clones came from.


class LocalCheckout:
    def __init__(
        self, settings: Settings, job: Job, isolation: Isolation, report: Callable[[Event], None]
    ) -> None:
        self._settings = settings
        self._job = job
        self._isolation = isolation
        self._report = report
        self._folder = ThreadFolder(settings.state_dir, job.thread)
        self._record_file = self._folder.root / "checkout.json"
        self._unready = self._folder.root / "unready"  # While it exists, no agent has worked here.
        self._git = Git(settings, job.secrets)
        self._shells: list[LocalShell] = []
        self._called_off = threading.Event()

    def make_ready(self) -> str:
        """Returns what the agent is to be told of it. Safe to repeat after a crash."""
        if not (self._job.repositories or self._job.setup or self._unready.exists()):
            return ""
        try:
            self._folder.create()
            with self._git, prepared.locked(self._folder.root / "preparing", self._called_off):
                record = self._begin() if self._is_new() else self._resume()
        except OSError as error:
            raise CheckoutFailed(str(error)) from error
        return "\n\n".join(filter(None, (record.guidance, record.setup)))

    def cancel(self) -> None:
        """All its work has ended when this returns. Any thread may call it, at any time."""
        self._called_off.set()
        self._git.close()
        for shell in self._shells:
            shell.close()

    def _is_new(self) -> bool:
        if self._unready.exists():
            return True
        has_files = any(self._folder.work.iterdir()) or any(self._folder.home.iterdir())
        return not (has_files or self._record_file.exists())

    def _begin(self) -> _Record:
        job, folder = self._job, self._folder
        self._unready.touch()
        self._clear()
        heads = {each: self._git.update(each) for each in job.repositories}
        steps = setup.steps_for(job, self._git, heads, self._isolation)
        set_up = setup.SetUp(job, steps, self._report)
        # Only in bubblewrap do all threads have the same paths, which a set-up writes into files.
        if not steps or self._isolation is not Isolation.SANDBOX:
            self._install(folder, heads, set_up)
        elif not self._start_from_result(heads, set_up):
            self._clone(folder, heads)
        told = set_up.describe() + (_ABOUT_OVERLAY if folder.base.is_symlink() else "")
        record = _Record(job.repositories, guidance.describe(self._git, heads), told)
        self._save(record)
        self._unready.unlink()
        return record

    def _resume(self) -> _Record:
        """Fetch the mirrors, and clone what the thread lacks. Its own clones are not touched."""
        job, folder = self._job, self._folder
        layers = (folder.work, folder.base / folder.work.name)
        cloned = [
            each
            for each in job.repositories
            if any(os.path.lexists(layer / each.folder) for layer in layers)
        ]
        heads = self._git.provide(job.repositories, cloned, folder)
        record = self._load()
        if record.repositories != job.repositories:
            origins = {each.folder: each.address for each in record.repositories} | record.origins
            told = guidance.describe(self._git, heads, origins)
            record = _Record(tuple(heads), told, record.setup, origins)
            self._save(record)
        return record

    def _clear(self) -> None:
        folder = self._folder
        for leftover in (folder.base, folder.overlays, folder.work, folder.home):
            folders.remove(leftover)
        folder.create()

    def _start_from_result(
        self, heads: Heads, set_up: setup.SetUp, *, may_remake: bool = True
    ) -> bool:
        """False if the set-up fails. A result that cannot be brought up to date is made anew."""
        result = self._adopt_result(heads, set_up)
        if result is None:
            return False
        try:
            self._catch_up(heads)
        except CheckoutFailed as error:
            if not may_remake or self._called_off.is_set():
                raise
            logs.warning("checkout_outdated", thread=self._job.thread, cause=error)
            prepared.retire(result)
            self._clear()
            return self._start_from_result(heads, set_up, may_remake=False)
        return True

    def _adopt_result(self, heads: Heads, set_up: setup.SetUp) -> SandboxFolder | None:
        """Give the thread the files of a fresh result, which is made now if there is none."""
        folder = self._folder
        recipe = prepared.recipe_of(self._job, set_up.steps, self._git, heads)
        results = prepared.Results(self._settings.state_dir, recipe)
        with prepared.locked(results.path, self._called_off):
            result = results.fresh()
            if result is None:
                result = results.begin()
                if not self._install(result, heads, set_up):
                    folders.remove(result.root)
                    return None
                results.finish(result)
                logs.info("checkout_prepared", thread=self._job.thread, result=result.root)
            folder.base.symlink_to(os.path.relpath(result.root.resolve(), folder.root.resolve()))
        if not bubblewrap.has_overlays(self._settings.state_dir):
            places = {"result": str(result.root), "root": str(folder.root)}
            with self._shell(Supervisor) as shell:
                shell.run(_COPY, {"PATH": os.environ.get("PATH", os.defpath), **places}).checked()
            folder.base.unlink()
        return result

    def _install(self, folder: SandboxFolder, heads: Heads, set_up: setup.SetUp) -> bool:
        self._clone(folder, heads)
        if not set_up.steps:
            return True
        spec = spec_for(self._settings, self._job, self._isolation, folder)
        notes: list[str] = []

        def on_host(host: str, is_allowed: bool) -> None:
            self._report(HostTried(host, is_allowed))
            if not is_allowed and len(notes) < NOTES_PER_RESULT:
                notes.append(f"[AGENT_NETWORK does not allow {host}]")

        with self._shell(lambda: Instance(spec, notes.append, on_host)) as shell:
            return set_up.run(shell, spec.seen(folder.work), {}, notes.copy)

    def _clone(self, folder: SandboxFolder, heads: Heads) -> None:
        for repository, head in heads.items():
            self._git.clone(repository, head, folder)

    def _catch_up(self, heads: Heads) -> None:
        """A set-up has written to these clones, so git may run in them only in a sandbox."""
        spec = spec_for(self._settings, self._job, self._isolation)
        with self._shell(lambda: Instance(spec)) as shell:
            for repository, head in heads.items():
                places = {
                    "work": spec.seen(self._folder.work),
                    "folder": repository.folder,
                    "mirror": str(self._git.mirror(repository)),
                }
                shell.run(_CATCH_UP, {**places, "commit": head.commit}).checked()

    @contextmanager
    def _shell(self, start: Callable[[], Spawner]) -> Iterator[Shell]:
        with closing(LocalShell(start)) as shell:
            self._shells.append(shell)
            if self._called_off.is_set():
                raise CheckoutFailed(CANCELLED)
            yield shell

    def _load(self) -> _Record:
        try:
            return msgspec.json.decode(self._record_file.read_bytes(), type=_Record)
        except FileNotFoundError, msgspec.DecodeError:
            return _Record()

    def _save(self, record: _Record) -> None:
        draft = self._record_file.with_suffix(".part")
        draft.write_bytes(msgspec.json.encode(record))
        draft.replace(self._record_file)
