"""Starting a supervisor with its own files, processes and network.

Only options that bubblewrap 0.6 has are used.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from slack_listener.agent import folders
from slack_listener.agent.folders import ThreadFolder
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
    if not _program():
        return NOT_INSTALLED
    command = [*_namespaces(shares_network=False), "--ro-bind", "/", "/", *_KERNEL_FOLDERS]
    try:
        tried = subprocess.run(
            [*command, "/bin/sh", "-c", ":"],
            env={},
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


def start(folder: ThreadFolder, view: paths.View, *, shares_network: bool) -> Supervisor:
    files = _ACCOUNTS if shares_network else _ACCOUNTS | _OWN_HOSTS
    with ExitStack() as opened:
        contents = {name: _in_memory(text, opened) for name, text in files.items()}
        command = [*_namespaces(shares_network), *_mounts(folder, view, contents)]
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


def _mounts(folder: ThreadFolder, view: paths.View, contents: Mapping[str, int]) -> Iterator[str]:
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
    yield from _own_folders(folder)
    in_tmp = [path for path in shown if paths.TMP in path.parents]
    yield from _mounts_in_tmp(folder, {path: shown[path] for path in in_tmp})
    # These two are kept in memory, where no cap would count what is written.
    yield from ("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/")


def _own_folders(folder: ThreadFolder) -> Iterator[str]:
    for own in (folder.work, folder.home, folder.tmp):
        yield from ("--bind", str(own), str(paths.ROOT / own.name))
    yield from ("--ro-bind", str(folder.attachments), str(paths.ROOT / folder.attachments.name))
    yield from ("--bind", str(folder.tmp), str(paths.TMP))
    yield from ("--bind", str(folder.shared_memory), "/dev/shm")


def _mounts_in_tmp(folder: ThreadFolder, shown: Mapping[Path, Sequence[str]]) -> Iterator[str]:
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


def _in_memory(text: str, opened: ExitStack) -> int:
    fd = os.memfd_create("contents")
    opened.callback(os.close, fd)
    os.pwrite(fd, text.encode(), 0)
    return fd
