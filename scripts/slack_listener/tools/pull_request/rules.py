"""Where a thread's commits go."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from slack_listener.agent.checkout.repositories import Repository
from slack_listener.thread_key import ThreadKey

_FULL_NAME = re.compile(r"/?(\w[\w.-]*/[\w.-]+?)(?:\.git)?/?", re.ASCII)


class NotProposed(Exception):
    """Its text tells the agent why, and what it can do about it."""


def branch_of(thread: ThreadKey, repository: Repository, offered: Sequence[Repository]) -> str:
    """Nothing that the agent says goes into it, and it needs no record to be found again.

    A channel may list two branches of one repository, and their changes must not meet.
    """
    first = next(each for each in offered if each.address == repository.address)
    suffix = "" if first == repository else f"-{offered.index(repository) + 1}"
    return f"slack/{thread.channel}-{thread.ts}{suffix}"


def name_on_github(address: str, github_url: str) -> str:
    """Such as "acme/shop", or "" for a repository that is somewhere else."""
    github = urlsplit(github_url)
    parts = urlsplit(address if "://" in address else "ssh://" + address.replace(":", "/", 1))
    is_there = (
        parts.hostname == github.hostname
        if parts.scheme == "ssh"
        else parts.netloc.lower() == github.netloc.lower()
    )
    found = _FULL_NAME.fullmatch(parts.path)
    return found[1] if found and is_there else ""


def printed_link(git_messages: str) -> str:
    """The first address in what the host said of a push."""
    found = re.search(r"^remote:.*?(https?://[!-~]+)", git_messages, re.MULTILINE)
    return found[1] if found else ""
