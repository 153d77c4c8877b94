"""Comparing words that people typed."""

import re
import unicodedata

# Normalising sorts each run of combining characters in quadratic time. As in Unicode's
# stream-safe format, a grapheme joiner ends a run that is longer than any language needs.
_LONG_RUN = re.compile(r"(?:[^\w\s\x00-\x7f]|[\uff9e\uff9f]){30}")
_GRAPHEME_JOINER = "\u034f"


def fold(text: str) -> str:
    """The form in which words are compared, whatever their case, width or apostrophe."""
    bounded = _LONG_RUN.sub(rf"\g<0>{_GRAPHEME_JOINER}", text)
    return unicodedata.normalize("NFKC", bounded).casefold().replace("’", "'")
