"""What a worker, and every command that it starts, can still reach."""

import ctypes
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from py_landlock import AccessFs, Landlock, LandlockError, get_abi_version

# Before this version (Linux 6.2), Landlock lets a process empty any file that its user owns.
LEAST_ABI = 3

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/proc", "/sys")
# Named one by one: the rest of /etc holds crontabs, environment files and keys.
_ETC = (
    "alternatives bash.bashrc ca-certificates* crypto-policies debian_version fonts gai.conf "
    "gitconfig group host.conf hostname hosts inputrc java* ld.so.* locale.* localtime magic "
    "mime.types nsswitch.conf os-release passwd perl pki/ca-trust pki/tls/certs protocols "
    "python3* resolv.conf services ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo timezone"
)
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts")

_READ_FILE = AccessFs.READ_FILE | AccessFs.EXECUTE
_READ_FOLDER = _READ_FILE | AccessFs.READ_DIR
_DEVICE = AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.IOCTL_DEV
_WRITE = ~(AccessFs.MAKE_BLOCK | AccessFs.MAKE_CHAR | AccessFs.IOCTL_DEV)

PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER = 1, 4, 36
_CAPABILITY_VERSION = 0x20080522
_libc = ctypes.CDLL(None, use_errno=True)


def is_available() -> bool:
    try:
        return get_abi_version() >= LEAST_ABI
    except LandlockError:
        return False


def confine(
    own: Path, writable: Iterable[Path], readable: Iterable[Path], hidden: Iterable[Path]
) -> None:
    """Call before any thread starts: Landlock binds only the caller and what it later creates."""
    etc = [path for pattern in _ETC.split() for path in Path("/etc").glob(pattern)]
    # The SDK imports as it goes, and `pip install --user` puts it outside Python's prefix.
    packages = [each for each in sys.path if each.endswith(("site-packages", "dist-packages"))]
    roots = [*map(Path, (*_SYSTEM, sys.prefix, sys.base_prefix, *packages)), *etc, *readable]
    secret = {path.resolve() for path in hidden}
    rules = Landlock(strict=False).allow_all_network()
    for path in (own, *(each for root in roots for each in _around(root.resolve(), secret))):
        rules.add_path_rule(path, access=_READ_FOLDER if path.is_dir() else _READ_FILE)
    devices = (Path("/dev", name) for name in _DEVICES)
    rules.add_path_rule(*filter(Path.exists, devices), access=_DEVICE)
    rules.add_path_rule(*writable, access=_WRITE)
    rules.apply()
    # With capabilities, root could still read other processes' environments.
    header, none = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    _check(_libc.capset(header, none))


def prctl(option: int, value: int) -> None:
    _check(_libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def _around(root: Path, secret: set[Path]) -> Iterator[Path]:
    """`root` without the secret paths. Landlock has no exceptions, so their siblings are listed."""
    if root in secret or not root.exists():
        return
    if not any(root in path.parents for path in secret):
        yield root
        return
    for child in root.iterdir():
        if not child.is_symlink():
            yield from _around(child, secret)


def _check(status: int) -> None:
    if status != 0:
        raise OSError(ctypes.get_errno(), "cannot restrict the worker")
