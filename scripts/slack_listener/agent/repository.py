"""A clone for each thread, from a cache that they share and cannot reach."""

import hashlib
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from slack_listener.agent import folders
from slack_listener.agent.folders import ThreadFolder

GIT_SECONDS = 900
GITHUB_HELPER = '!f() { echo username=x-access-token; echo "password=$GITHUB_TOKEN"; }; f'


class CloneFailed(Exception):
    pass


def git_variables(secrets: Mapping[str, str]) -> dict[str, str]:
    """Git never asks for a password, and offers GITHUB_TOKEN to GitHub alone."""
    helper = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "credential.https://github.com.helper",
        "GIT_CONFIG_VALUE_0": GITHUB_HELPER,
    }
    return {"GIT_TERMINAL_PROMPT": "0", **(helper if "GITHUB_TOKEN" in secrets else {})}


def clone(address: str, cache: Path, folder: ThreadFolder, secrets: Mapping[str, str]) -> None:
    target = folder.work / "repository"
    if os.path.lexists(target):  # It is the agent's now. Git here would run what it planted.
        return
    mirror = cache / hashlib.sha256(address.encode()).hexdigest()[:16]
    cache.mkdir(exist_ok=True)
    staging = folder.root / "cloning"
    with FileLock(f"{mirror}.lock"):
        if mirror.exists():
            _git(secrets, "-C", mirror, "fetch", "--prune", "origin", "+refs/heads/*:refs/heads/*")
        else:
            folders.remove(staging)
            _git(secrets, "clone", "--bare", "--", address, staging)
            staging.rename(mirror)
        folders.remove(staging)
        # Hard links would let one thread's agent rewrite the objects of all.
        _git(secrets, "clone", "--no-hardlinks", "--", mirror, staging)
    _git(secrets, "-C", staging, "remote", "set-url", "origin", address)
    staging.rename(target)


def _git(secrets: Mapping[str, str], *arguments: str | Path) -> None:
    helper = f"credential.https://github.com.helper={GITHUB_HELPER}"
    options = ["-c", helper] if "GITHUB_TOKEN" in secrets else []
    try:
        subprocess.run(
            ["git", *options, *arguments],
            env={**os.environ, **secrets, "GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=GIT_SECONDS,
            check=True,
        )
    except subprocess.CalledProcessError as error:
        raise CloneFailed(error.stderr.strip()) from error
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CloneFailed(str(error)) from error
