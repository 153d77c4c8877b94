"""Keeping secrets out of what is posted and logged."""

import json
import re
from collections.abc import Iterable

MASK = "[secret]"
SHORTEST_SECRET_LINE = 16  # A shorter line, such as "[default]", also occurs in ordinary text.

# A name such as the branch sk-1234-fix-login is words and short numbers, which a key is not.
_WORD = r"(?:[A-Za-z][a-z]{0,19}|[A-Za-z0-9]{1,6}|\d{1,8})"
_NAME = rf"(?>{_WORD}[-_]){{1,20}}{_WORD}(?![\w-])"
_PEM_BOUNDARY = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]+-----")

# A token starts a word. A colour code, or a line break as JSON spells it, also ends in a letter.
_START = r"(?:\b|(?<=\\[nrt])|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)|(?<=\[[mK]))"
_SHAPES = (
    r"xox[a-z][-.][\w.-]{10,}\w",
    r"xapp-[\w-]{10,}",
    rf"sk-(?!{_NAME})[\w-]{{16,}}",
    r"(?:gh[pousr]_|github_pat_|glpat-)[\w-]{16,}",
    r"AKIA[A-Z0-9]{16}\b",
)
# The look at the first letters spares every other place in a text the looks behind it.
TOKEN_SHAPES = (rf"(?=[xsgA]){_START}(?:{'|'.join(_SHAPES)})",)


def forms_of(secret: str) -> set[str]:
    """The secret whole, and line by line as numbering or indenting leaves it; also as in JSON."""
    lines = (line.strip() for line in secret.splitlines())
    long_lines = (line for line in lines if len(line) >= SHORTEST_SECRET_LINE)
    parts = {secret, *(line for line in long_lines if not _PEM_BOUNDARY.fullmatch(line))}
    in_ascii = {json.dumps(part)[1:-1] for part in parts}
    in_unicode = {json.dumps(part, ensure_ascii=False)[1:-1] for part in parts}
    return (parts | in_ascii | in_unicode) - {""}


class Mask:
    """Hides known secrets, and anything shaped like a well-known token."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.known: list[str] = []
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        forms = (form for secret in secrets for form in forms_of(secret))
        # The longest goes first, so that a secret which contains another leaves no remainder.
        self.known = sorted({*self.known, *forms}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self.known:
            text = text.replace(secret, "\0")
        return re.sub("|".join(("\0", *TOKEN_SHAPES)), MASK, text)
