"""The fallback where bubblewrap cannot start. It confines files, and leaves the network open."""

import os
from collections.abc import Iterator
from pathlib import Path

import py_landlock
from py_landlock import AccessFs, abi

from slack_listener.agent.folders import SandboxFolder
from slack_listener.agent.sandbox import paths, system_calls
from slack_listener.agent.sandbox.processes import Supervisor

# Before this version (Linux 6.2), Landlock lets a process empty any file that its user owns.
LEAST_ABI = 3

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts")
_SHARED_MEMORY = Path("/dev/shm")

_READ_FILE = AccessFs.READ_FILE | AccessFs.EXECUTE
_READ_FOLDER = _READ_FILE | AccessFs.READ_DIR
_USE_FILE = AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE
_WRITE = ~(AccessFs.MAKE_BLOCK | AccessFs.MAKE_CHAR | AccessFs.IOCTL_DEV)


def is_available() -> bool:
    try:
        return py_landlock.get_abi_version() >= LEAST_ABI
    except py_landlock.LandlockError:
        return False


def start(folder: SandboxFolder, view: paths.View) -> Supervisor:
    """The supervisor stays outside the rules, so that its programs cannot signal or trace it."""
    version = py_landlock.get_abi_version()
    handled = abi.get_supported_fs(version)
    ruleset = py_landlock.create_ruleset(
        py_landlock.RulesetAttr(handled_access_fs=handled, scoped=abi.get_supported_scope(version))
    )
    try:
        for path, access in _grants(folder, view):
            _allow(ruleset, path, access & handled)
        supervisor = Supervisor()
        supervisor.confine(system_calls.call_filter(), ruleset, owns_devices=False)
    finally:
        os.close(ruleset)
    return supervisor


def _grants(folder: SandboxFolder, view: paths.View) -> Iterator[tuple[Path, AccessFs]]:
    for path in (*view.readable, folder.attachments, Path("/proc"), Path("/sys")):
        yield path, _READ_FOLDER if path.is_dir() else _READ_FILE
    for name in _DEVICES:
        yield Path("/dev", name), _USE_FILE | AccessFs.IOCTL_DEV
    for path in folder.agent_owned:
        yield path, _WRITE
    # Locks between processes live here. The folder is the machine's, so it cannot be listed.
    if not folder.root.resolve().is_relative_to(_SHARED_MEMORY):
        yield _SHARED_MEMORY, _USE_FILE | AccessFs.MAKE_REG | AccessFs.REMOVE_FILE


def _allow(ruleset: py_landlock.RulesetFd, path: Path, access: AccessFs) -> None:
    try:
        fd = os.open(path, os.O_PATH)
    except FileNotFoundError:
        return
    try:
        py_landlock.add_rule(ruleset, py_landlock.PathBeneathAttr(access, fd))
    finally:
        os.close(fd)
