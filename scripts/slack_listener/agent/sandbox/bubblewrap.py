"""Starting a supervisor with its own files, processes and network.

Overlays need bubblewrap 0.11, and are used only where they work. All else needs only 0.6.
"""

import os
import shutil
import subprocess
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from slack_listener.agent import folders
from slack_listener.agent.folders import SandboxFolder
from slack_listener.agent.sandbox import paths, system_calls
from slack_listener.agent.sandbox.processes import Supervisor

NOT_INSTALLED = "bubblewrap is not installed"
PROBE_SECONDS = 20

_USER_ID = "1000"  # The agent is an ordinary user inside, even if the listener is root.
_ACCOUNTS = {
    "/etc/passwd": f"agent:x:{_USER_ID}:{_USER_ID}:Agent:{paths.ROOT}/home:/bin/bash\n",
    "/etc/group": f"agent:x:{_USER_ID}:\n",
}
_OWN_HOSTS = {"/etc/hosts": "127.0.0.1 localhost sandbox\n::1 ip6-localhost\n"}
# /proc is read-only because root needs no capability to write the kernel's settings.
_KERNEL_FOLDERS = ("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev")
# These describe the machine in any namespace: its boot options, and the names of the user's keys.
_TELLING_FILES = ("/proc/cmdline", "/proc/keys")


def obstacle() -> str:
    """Why bubblewrap cannot make a sandbox here, or nothing if it can."""
    return _try((), ":") if _program() else NOT_INSTALLED


@cache
def has_overlays(state_dir: Path) -> bool:
    """It depends on bubblewrap, the kernel and the file system, so it is found by trying."""
    top = state_dir / f"overlay-{uuid.uuid4().hex}"
    lower, trial = SandboxFolder(top / "lower"), SandboxFolder(top / "trial")
    try:
        (lower.work / "old" / "file").mkdir(parents=True)
        trial.create()
        trial.base.symlink_to(lower.root)
        # The second view is that of a reader during a turn, which some kernels refuse.
        views = (
            *(*_writable(trial, trial.work), str(trial.home)),
            *(*_read_only(trial), str(trial.tmp)),
        )
        script = "rm -r old && mkdir old && [ ! -e old/file ]"
        return not _try((*views, "--chdir", str(trial.home)), script)
    finally:
        folders.remove(top)


def _try(mounts: Sequence[str], script: str) -> str:
    """The complaint, if the script cannot be run in a sandbox."""
    command = [*_namespaces(shares_network=False), "--ro-bind", "/", "/", *mounts, *_KERNEL_FOLDERS]
    try:
        tried = subprocess.run(
            [*command, "/bin/sh", "-c", script],
            env={"PATH": os.environ.get("PATH", os.defpath)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=PROBE_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bwrap: {error}"
    if tried.returncode:
        return tried.stderr.strip() or f"bwrap: exit code {tried.returncode}"
    return ""


def start(
    folder: SandboxFolder, view: paths.View, shown: SandboxFolder | None, *, shares_network: bool
) -> Supervisor:
    """The working directory of `shown` takes the place of the folder's own, read-only."""
    files = _ACCOUNTS if shares_network else _ACCOUNTS | _OWN_HOSTS
    with ExitStack() as opened:
        contents = {name: _piped(text, opened) for name, text in files.items()}
        work = _read_only(shown) if shown else _writable(folder, folder.work)
        command = [*_namespaces(shares_network), *_mounts(folder, work, view, contents)]
        supervisor = Supervisor(command, list(contents.values()))
    supervisor.confine(system_calls.call_filter(), None, owns_devices=_is_root())
    return supervisor


def _program() -> str:
    # The distribution's comes first, as only that one is named in its AppArmor profile.
    return shutil.which("bwrap", path=os.pathsep.join(("/usr/bin", *os.get_exec_path()))) or ""


def _is_root() -> bool:
    return os.geteuid() == 0


def _namespaces(shares_network: bool) -> list[str]:
    """There is no --die-with-parent, as it fires when the thread that started bwrap ends."""
    return [
        *(_program(), "--unshare-all", "--unshare-user", "--as-pid-1", "--new-session"),
        *("--uid", _USER_ID, "--gid", _USER_ID, "--cap-drop", "ALL"),
        # The supervisor uses this to protect the devices, and drops it before it runs anything.
        *(("--cap-add", "CAP_SYS_ADMIN") if _is_root() else ()),
        *(("--share-net",) if shares_network else ("--hostname", "sandbox")),
    ]


def _mounts(
    folder: SandboxFolder, work: Sequence[str], view: paths.View, contents: Mapping[str, int]
) -> Iterator[str]:
    shown = {path: ("--ro-bind-try", str(path)) for path in view.readable}
    shown |= {link: ("--symlink", str(target)) for link, target in view.links.items()}
    # Paths that were written down without this sandbox, as in a virtual environment, still work.
    if not paths.is_within(folder.root, shown):
        shown[folder.root] = ("--symlink", str(paths.ROOT))
    for path, how in shown.items():
        if not path.is_relative_to(paths.TMP) and str(path) not in contents:
            yield from (*how, str(path))
    for name, fd in contents.items():
        yield from ("--ro-bind-data", str(fd), name)
    yield from _KERNEL_FOLDERS
    for name in filter(os.path.exists, _TELLING_FILES):
        yield from ("--ro-bind", os.devnull, name)
    yield from ("--ro-bind-try", "/sys/devices/system/cpu", "/sys/devices/system/cpu")
    yield from _own_folders(folder, work)
    in_tmp = [path for path in shown if paths.TMP in path.parents]
    yield from _mounts_in_tmp(folder, {path: shown[path] for path in in_tmp})
    # These two are kept in memory, where no cap would count what is written.
    yield from ("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/")


def _writable(folder: SandboxFolder, own: Path) -> tuple[str, ...]:
    """The options that mount `work` or `home`, all but the place."""
    if not folder.base.is_symlink():
        return ("--bind", str(own))
    scratch = folder.overlays / own.name
    scratch.mkdir(parents=True, exist_ok=True)
    return ("--overlay-src", str(folder.base / own.name), "--overlay", str(own), str(scratch))


def _read_only(folder: SandboxFolder) -> tuple[str, ...]:
    """Two writable overlays must not share their changes, so here those are one more layer."""
    if not folder.base.is_symlink():
        return ("--ro-bind", str(folder.work))
    lower = folder.base / folder.work.name
    return ("--overlay-src", str(lower), "--overlay-src", str(folder.work), "--ro-overlay")


def _own_folders(folder: SandboxFolder, work: Sequence[str]) -> Iterator[str]:
    yield from (*work, str(paths.ROOT / folder.work.name))
    yield from (*_writable(folder, folder.home), str(paths.ROOT / folder.home.name))
    yield from ("--bind", str(folder.tmp), str(paths.ROOT / folder.tmp.name))
    yield from ("--ro-bind", str(folder.attachments), str(paths.ROOT / folder.attachments.name))
    yield from ("--bind", str(folder.tmp), str(paths.TMP))
    yield from ("--bind", str(folder.shared_memory), "/dev/shm")


def _mounts_in_tmp(folder: SandboxFolder, shown: Mapping[Path, Sequence[str]]) -> Iterator[str]:
    """The agent writes /tmp, and bubblewrap would follow its links while it makes mount points.

    So each top-level name there is cleared first, and covered before anything goes below it.
    """
    for top in sorted({paths.TMP / path.parts[2] for path in shown}):
        folders.remove(folder.tmp / top.name)
        if top in shown:
            yield from (*shown[top], str(top))
            continue
        yield from ("--tmpfs", str(top))
        for path in [each for each in shown if top in each.parents]:
            yield from (*shown[path], str(path))
        yield from ("--remount-ro", str(top))


def _piped(text: str, opened: ExitStack) -> int:
    """A descriptor to read the text from. It must be short enough to wait in a pipe."""
    reading, writing = os.pipe()
    opened.callback(os.close, reading)
    with os.fdopen(writing, "w") as pipe:
        pipe.write(text)
    return reading
