"""Which repositories a thread gets, and the folder of each."""

import re

from msgspec import Struct

from slack_listener.agent.folders import safe_name
from slack_listener.settings import Settings

LONE_FOLDER = "repository"


class CheckoutFailed(Exception):
    """Its text may come from git or from a sandbox, so it is untrusted."""


class Repository(Struct, frozen=True):
    address: str
    branch: str = ""  # It is empty for the repository's default.
    folder: str = LONE_FOLDER  # It lies in the working directory.


def repositories_of(settings: Settings) -> tuple[Repository, ...]:
    found = []
    taken = {"outbox"}
    for entry in settings.repositories:
        address, _, branch = entry.partition("#")
        folder = _free_name(address, taken) if len(settings.repositories) > 1 else LONE_FOLDER
        taken.add(folder)
        found.append(Repository(address, branch or settings.branch, folder))
    return tuple(found)


def _free_name(address: str, taken: set[str]) -> str:
    """The address's last part, with a number if an earlier repository has that name."""
    last_part = re.split("[/:]", address.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
    name = safe_name(last_part)
    candidates = (name, *(f"{name}-{number}" for number in range(2, len(taken) + 2)))
    return next(each for each in candidates if each not in taken)
