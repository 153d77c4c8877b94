"""Reading and writing the agent's files through programs in its sandbox.

A path is never opened outside, so it means what it means to the agent, links included.
"""

import time
from contextlib import closing

from slack_listener.agent.sandbox.instance import Instance
from slack_listener.agent.sandbox.processes import ready, write_all

LIMIT_SECONDS = 30
LISTING_BYTES = 200_000

_IS_FOLDER, _IS_MISSING, _EXISTS = 21, 22, 23

_READ = f"""
[ -d "$1" ] && exit {_IS_FOLDER}
[ -e "$1" ] || {{ ls -dL -- "$1" >/dev/null; exit {_IS_MISSING}; }}
[ -f "$1" ] || {{ echo "$1 is not a regular file" >&2; exit 1; }}
exec cat -- "$1"
"""
_CREATE = f"""
if [ -e "$1" ] || [ -L "$1" ]; then exit {_EXISTS}; fi
mkdir -p -- "${{1%/*}}/" || exit
cat >"$1" || {{ rm -f -- "$1"; exit 1; }}
"""
# The text goes to a copy first, so that a full disk cannot leave the file cut short.
_REPLACE = """
target=$(readlink -f -- "$1") && true >>"$target" || exit
copy=${target%/*}/.edit-$$
cp -p -- "$target" "$copy" && cat >"$copy" && mv -f -- "$copy" "$target" && exit
rm -f -- "$copy"; exit 1
"""
_LIST = r"""
ls -- "$1" >/dev/null && cd -- "$1" || exit
find . -mindepth 1 -maxdepth 2 -name '.*' -prune -o -type d -exec printf '%s/\n' {} + -o -print
exit 0
"""


def read(instance: Instance, path: str, limit_bytes: int) -> bytes:
    content = _run(instance, _READ, path, limit_bytes=limit_bytes)
    if len(content) > limit_bytes:
        raise OSError(f"{path} is larger than {limit_bytes / 1e6:g} MB")
    return content


def write(instance: Instance, path: str, content: bytes) -> None:
    """Make a new file, and any folders above it."""
    _run(instance, _CREATE, path, content)


def replace(instance: Instance, path: str, content: bytes) -> None:
    _run(instance, _REPLACE, path, content)


def listing(instance: Instance, folder: str) -> list[str]:
    """Two levels, without hidden entries. A folder's name ends in a slash."""
    found = _run(instance, _LIST, folder, limit_bytes=LISTING_BYTES).decode(errors="replace")
    return sorted(line.removeprefix("./") for line in found.split("\n")[:-1])


def _run(
    instance: Instance, script: str, path: str, content: bytes = b"", limit_bytes: int = 0
) -> bytes:
    """The script's output. It is cut off a little after `limit_bytes`."""
    give_up_at = time.monotonic() + LIMIT_SECONDS
    with closing(instance.spawn(["sh", "-c", script, "sh", path], {})) as process:
        was_taken = write_all(process.stdin, content, LIMIT_SECONDS)
        if was_taken:  # Otherwise the script must not take a part for the whole.
            process.stdin.close()
        found = bytearray()
        while ready([process.stdout], give_up_at - time.monotonic()):
            chunk = process.stdout.read(1_000_000)
            if not chunk:
                break
            found += chunk
            if len(found) > limit_bytes:
                return bytes(found)
        exit_code = process.wait(give_up_at - time.monotonic())
        if exit_code != 0:
            raise _failure(exit_code, path, process.errors())
        return bytes(found)


def _failure(exit_code: int | None, path: str, complaint: str) -> OSError:
    if exit_code is None:
        return TimeoutError(f"{path} did not answer within {LIMIT_SECONDS} seconds")
    if exit_code == _IS_FOLDER:
        return IsADirectoryError(f"{path} is a directory")
    if exit_code == _EXISTS:
        return FileExistsError(f"{path} already exists")
    if exit_code == _IS_MISSING:
        return FileNotFoundError(f"{path}: {complaint.rpartition(': ')[2]}")
    return OSError(complaint or f"{path}: the operation was cut short")
