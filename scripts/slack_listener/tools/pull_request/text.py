"""What a pull request says. It pings nobody, hides nothing, and makes no browser fetch anything."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

from slack_listener.tools.pull_request.rules import NotProposed

TITLE_CHARACTERS = 256  # This is GitHub's limit.
BODY_CHARACTERS = 60_000  # GitHub's limit leaves room for the credit.

_CREDIT = "Requested by "
_JOINER = "\u2060"  # It does not show, and it breaks whatever it stands in.
# The first character of a mention, an image, an HTML tag, an address in angle brackets that could
# take a backtick from a code span, or an entity that could spell a mention.
_LIVE = re.compile(r"(?<![A-Za-z0-9])@|!(?=\[)|<(?=[A-Za-z/!?]|[^\s<>`]*+`)|&(?=#|commat;)")
_NUMBERED_JOINER = re.compile(rf"{_JOINER}(\d+){_JOINER}")
_ADDRESS = re.compile(r"https?://[^\s()<>\[\]`]++")
_FOOTNOTE = re.compile(r"^[ \t>*+\d.)-]*+\[\^", re.MULTILINE)
_LONGEST_SPAN_MARK = 3


def inert(text: str) -> str:
    """For text that is not read as Markdown, or that holds no code."""
    return _LIVE.sub(lambda found: found[0] + _JOINER, _cleaned(text))


def inert_markdown(markdown: str) -> str:
    """Code is left as written, as nothing in it is live and people copy it. Addresses still work.

    Each joiner first gets a number, by which the parser's output shows those that fell in code.
    """
    numbered = _LIVE.sub(
        lambda found: f"{found[0]}{_JOINER}{found.start()}{_JOINER}", _cleaned(markdown)
    )
    in_code = {number for code in _code_in(numbered) for number in _NUMBERED_JOINER.findall(code)}
    broken = _NUMBERED_JOINER.sub(lambda found: "" if found[1] in in_code else _JOINER, numbered)
    return _ADDRESS.sub(lambda found: found[0].replace(f"@{_JOINER}", "%40"), broken)


def title_from(text: str) -> str:
    title = inert(" ".join(text.split()))
    if not 0 < len(title) <= TITLE_CHARACTERS:
        raise NotProposed(f"`title` must have from 1 to {TITLE_CHARACTERS} characters.")
    return title


def body_from(text: str) -> str:
    body = text.strip()
    if len(body) <= BODY_CHARACTERS:
        body = inert_markdown(body)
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


def _cleaned(text: str) -> str:
    return text.encode(errors="replace").decode().replace(_JOINER, "")


def _code_in(markdown: str) -> Iterator[str]:
    """Only what GitHub surely shows as code. Its footnotes change what an indent means."""
    if _FOOTNOTE.search(markdown):
        return
    lines = re.split(r"\r\n?|\n", markdown)
    for block in MarkdownIt("commonmark").enable("table").parse(markdown):
        if block.type == "fence":
            yield block.content
        elif block.type == "code_block" and block.map:
            # Right below other text, parsers disagree on whether an indented line continues it.
            if not lines[block.map[0] - 1].strip(" \t>"):
                yield block.content
        elif block.children and _has_plain_spans(block.content, block.children):
            spans = (each for each in block.children if each.type == "code_inline")
            # In a table, GitHub ends a cell at a bar even within a span.
            yield from (each.content for each in spans if "|" not in each.content)


def _has_plain_spans(source: str, pieces: Sequence[Token]) -> bool:
    """Whether every parser pairs a paragraph's backticks alike."""
    if any(len(re.findall("`+", line)) % 2 for line in source.split("\n")):
        return False
    is_in_address = False  # On GitHub, a bare address runs on to white space, over any backtick.
    for piece in pieces:
        if piece.type == "code_inline":
            if is_in_address or len(piece.markup) > _LONGEST_SPAN_MARK:
                return False
        elif "`" in piece.content:
            return False
        else:
            text = " " if piece.type.endswith("break") else piece.content
            _, space, word = text.rpartition(" ")
            is_in_address = "://" in word or "www." in word or (is_in_address and not space)
    return True
