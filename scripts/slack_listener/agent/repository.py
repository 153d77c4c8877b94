"""A clone for each thread, from a cache that they share and cannot reach.

The work is done by shell scripts, so that an agent-server can run the very same ones.
"""

import hashlib
import os
import subprocess
import threading
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.sandbox.processes import SandboxFailed, Supervisor

GIT_SECONDS = 900
OUT_OF_TIME = "git ran out of time"

_CACHES = "repositories"
_GITHUB_HELPER = '!f() { echo username=x-access-token; echo "password=$GITHUB_TOKEN"; }; f'

# A clone that exists is the agent's, and git would run whatever it planted there.
# The cache only lends its objects, so a failed update costs only time. An exit code above 128
# means that git was killed on purpose. The clone gets copies, or it could rewrite everyone's.
CLONE = """
has_clone() { [ -e "$target" ] || [ -L "$target" ]; }
mkdir -p "$cache" && cd "$root" && exec 8>>cloning.lock 9<"$cache" && flock 8 || exit
has_clone && exit
touch "$cache" && flock 9 || exit
find "$cache" -name '*.lock' -type f -delete -o -name 'tmp_*' -type f -delete
git init -q --bare "$cache" && git -C "$cache" -c gc.autoDetach=false \\
    fetch -q --prune -- "$address" '+refs/heads/*:refs/heads/*' 2>/dev/null 8>&- 9<&-
[ $? -le 128 ] || exit 130
exec 9<&-
rm -rf cloning
git clone -q --no-local --reference-if-able "$cache" --dissociate -- "$address" cloning 8>&- &&
    mv -T cloning "$target"
"""

# Each use touches its cache. A cache that is being updated is locked, and is passed over.
PRUNE = """
[ -d "$caches" ] || exit 0
find "$caches" -mindepth 1 -maxdepth 1 -mmin +"$minutes" -exec flock -n {} rm -rf {} \\;
"""


class CloneFailed(Exception):
    pass


class Cloning:
    """Git runs under a supervisor, so it ends at `cancel`, and when this process dies."""

    def __init__(
        self, address: str, state_dir: Path, folder: ThreadFolder, secrets: Mapping[str, str]
    ) -> None:
        self._folder = folder
        self._variables = clone_variables(address, state_dir, folder, secrets)
        self._lock = threading.Lock()
        self._supervisor: Supervisor | None = None
        self._is_cancelled = False

    def run(self) -> None:
        try:
            self._folder.create()
            if not os.path.lexists(self._variables["target"]):
                self._clone()
        except (OSError, SandboxFailed) as error:
            raise CloneFailed(str(error)) from error

    def cancel(self) -> None:
        """Git has gone when this returns. It may be called from any thread, also before `run`."""
        with self._lock:
            self._is_cancelled = True
            if self._supervisor:
                self._supervisor.close()

    def _clone(self) -> None:
        with self._lock:
            if self._is_cancelled:
                raise CloneFailed("it was cancelled")
            supervisor = self._supervisor = Supervisor()
        command, variables = ["sh", "-c", CLONE], {**os.environ, **self._variables}
        with closing(supervisor), closing(supervisor.spawn(command, variables)) as script:
            exit_code = script.wait(GIT_SECONDS)
            if exit_code is None:
                raise CloneFailed(OUT_OF_TIME)
            if exit_code:
                raise CloneFailed("it was cancelled" if self._is_cancelled else script.errors())


def clone_variables(
    address: str, base: Path, folder: ThreadFolder, secrets: Mapping[str, str]
) -> dict[str, str]:
    """The environment that `CLONE` needs."""
    return {
        **git_variables(secrets),
        **secrets,
        "address": address,
        "cache": str(base / _CACHES / hashlib.sha256(address.encode()).hexdigest()[:16]),
        "root": str(folder.root),
        "target": str(folder.work / "repository"),
    }


def git_variables(secrets: Mapping[str, str]) -> dict[str, str]:
    """Git never asks for a password, and offers GITHUB_TOKEN to GitHub alone."""
    helper = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "credential.https://github.com.helper",
        "GIT_CONFIG_VALUE_0": _GITHUB_HELPER,
    }
    return {"GIT_TERMINAL_PROMPT": "0", **(helper if "GITHUB_TOKEN" in secrets else {})}


def prune_variables(base: Path, unused_seconds: float) -> dict[str, str]:
    """The variables that `PRUNE` needs."""
    return {"caches": str(base / _CACHES), "minutes": str(int(unused_seconds // 60))}


def prune_caches(state_dir: Path, unused_seconds: float) -> None:
    """Delete this machine's caches that no thread has cloned from for so long."""
    variables = prune_variables(state_dir, unused_seconds)
    if Path(variables["caches"]).exists():
        environment = {"PATH": os.environ.get("PATH", os.defpath), **variables}
        subprocess.run(["sh", "-c", PRUNE], env=environment, capture_output=True, check=False)
