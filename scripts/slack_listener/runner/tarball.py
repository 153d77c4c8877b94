"""The archive that the runner unpacks for every run."""

import gzip
import io
import tarfile
from collections.abc import Mapping
from pathlib import Path

from slack_listener.errors import SetupError
from slack_listener.settings import checkout

LIMIT_BYTES = 1024 * 1024  # This is the runner's limit.
FIXED_MTIME = 1_000_000_000  # It is not zero, as tar warns about that.

_PACKAGE = Path(__file__).resolve().parents[1]
# pyproject.toml copies the same files into the wheel.
_LAUNCHER = (
    ".python-version",
    "run.sh",
    "setup.sh",
    "requirements/light.txt",
    "requirements/agent.txt",
    "scripts/agent_event.py",
    "scripts/agent_poll.py",
)
_LEFT_OUT = ("_launcher", "simulator")  # The demo, which needs the simulator, stays behind too.


def build_tarball(settings_files: Mapping[str, bytes]) -> bytes:
    """The program and these files. The same input gives the same bytes."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, content in sorted({**_program_files(), **settings_files}.items()):
            member = tarfile.TarInfo(path)
            member.size, member.mtime = len(content), FIXED_MTIME
            member.mode = 0o755 if content.startswith(b"#!") else 0o644
            tar.addfile(member, io.BytesIO(content))
    tarball = gzip.compress(archive.getvalue(), mtime=0)
    if len(tarball) > LIMIT_BYTES:
        largest = max(settings_files, key=lambda path: len(settings_files[path]))
        raise SetupError(
            f"The tarball would be {len(tarball):,} bytes, and the runner takes {LIMIT_BYTES:,}."
            f" Your largest file is {largest}."
        )
    return tarball


def _program_files() -> dict[str, bytes]:
    launcher = checkout() or _PACKAGE / "_launcher"
    files = {path: (launcher / path).read_bytes() for path in _LAUNCHER}
    for file in _PACKAGE.rglob("*.py"):
        inside = file.relative_to(_PACKAGE)
        if inside.parts[0] not in _LEFT_OUT and inside.parts[:2] != ("cli", "demo"):
            files[f"scripts/slack_listener/{inside}"] = file.read_bytes()
    return files
