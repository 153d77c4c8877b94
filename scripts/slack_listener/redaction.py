"""Keeping secrets out of what is posted and logged."""

import re
from collections.abc import Iterable

MASK = "[secret]"

TOKEN_SHAPES = (
    r"\bxox[a-z][-.][\w.-]{10,}\w",
    r"\bxapp-[\w-]{10,}",
    r"\bsk-[\w-]{16,}",
    r"\b(?:gh[pousr]_|github_pat_|glpat-)[\w-]{16,}",
    r"\bAKIA[A-Z0-9]{16}\b",
)


class Mask:
    """Hides known secrets, and anything shaped like a well-known token."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.known: list[str] = []
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        # The longest goes first, so that a secret which contains another leaves no remainder.
        self.known = sorted({*self.known, *filter(None, secrets)}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self.known:
            text = text.replace(secret, "\0")
        return re.sub("|".join(("\0", *TOKEN_SHAPES)), MASK, text)
