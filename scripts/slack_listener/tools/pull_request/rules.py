"""Where a thread's commits go, and what its pull request says."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from slack_listener.thread_key import ThreadKey

TITLE_CHARACTERS = 256  # This is GitHub's limit.
BODY_CHARACTERS = 60_000  # GitHub's limit leaves room for the credit.

_CREDIT = "Requested by "
_WORD_JOINER = "\u2060"
# The first character of a mention, an image, an HTML tag, or an entity that could spell a mention.
_LIVE = re.compile(r"(?<![A-Za-z0-9])@|!(?=\[)|<(?=[A-Za-z/!?])|&(?=#|commat;)")
_FULL_NAME = re.compile(r"/?(\w[\w.-]*/[\w.-]+?)(?:\.git)?/?", re.ASCII)


class NotProposed(Exception):
    """Its text tells the agent why, and what it can do about it."""


def branch_of(thread: ThreadKey) -> str:
    """Nothing that the agent says goes into it, and it needs no record to be found again."""
    return f"slack/{thread.channel}-{thread.ts}"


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


def inert(text: str) -> str:
    """Text that pings nobody, hides nothing, and makes no reader's browser fetch anything."""
    encodable = text.encode(errors="replace").decode()
    return _LIVE.sub(lambda found: found[0] + _WORD_JOINER, encodable)


def title_from(text: str) -> str:
    title = inert(" ".join(text.split()))
    if not 0 < len(title) <= TITLE_CHARACTERS:
        raise NotProposed(f"`title` must have from 1 to {TITLE_CHARACTERS} characters.")
    return title


def body_from(text: str) -> str:
    body = inert(text.strip())
    if len(body) > BODY_CHARACTERS:
        raise NotProposed(f"`body` may have at most {BODY_CHARACTERS:,} characters.")
    return body


def credit(names: Sequence[str], thread_link: str) -> str:
    """People choose their own names, so those are kept from being read as Markdown."""
    escaped = (re.sub(r"[\\`*_\[\]~#:$]", r"\\\g<0>", " ".join(each.split())) for each in names)
    return f"{_CREDIT}{inert(', '.join(escaped))} in [Slack]({thread_link})."


def description(credit_line: str, body: str, earlier: str = "") -> str:
    """The credit is first, where nothing in the body can hide it. A follow-up keeps it."""
    first_line = earlier.partition("\n")[0].strip()
    return f"{first_line if first_line.startswith(_CREDIT) else credit_line}\n\n{body}"


def printed_link(git_messages: str) -> str:
    """The first address in what the host said of a push."""
    found = re.search(r"^remote:.*?(https?://[!-~]+)", git_messages, re.MULTILINE)
    return found[1] if found else ""
