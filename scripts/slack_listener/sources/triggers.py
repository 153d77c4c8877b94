"""What in a message's words calls on the agent: a mention or a phrase."""

import re
from functools import cache

from slack_listener.slack import markup
from slack_listener.slack.message import Identity
from slack_listener.slack.words import fold

# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words, and Korean joins its
# particles on. Their letters therefore never count as the rest of a word.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff"
)
_MARKS = "\u0300-\u036f\u0900-\u0963"  # Accents and vowel signs, which \w leaves out.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[{_MARKS}])"
_ADDRESSED = re.compile(
    r"\s*(?:(?:hey|hi|hello|ok|okay|thanks|thank you|thx|cc|fyi)\W*?)?"
    r"<(?:@|!subteam|!here|!channel)",
    re.IGNORECASE,
)


def mentions_bot(text: str, me: Identity) -> bool:
    return any(each in me.ids for each in markup.mentions(text))


def has_phrase(text: str, phrases: tuple[str, ...]) -> bool:
    words = fold(markup.prose(text))
    return any(_pattern(phrase).search(words) for phrase in phrases)


def addresses_someone(text: str) -> bool:
    """Whether a message opens by naming a person or a group."""
    return bool(_ADDRESSED.match(text))


@cache
def _pattern(phrase: str) -> re.Pattern[str]:
    folded = fold(phrase)
    body = r"\s+".join(map(re.escape, folded.split()))
    # A dot, hyphen or underscore between letters continues a handle: `@ops-bot` is not `@ops`.
    before = rf"(?<!{_LETTER})(?<!{_LETTER}[._-])" if re.match(_LETTER, folded) else ""
    if folded.startswith(("@", "#", "/", "!")):
        before = rf"(?<!{_LETTER})"
    elif before:
        before += "(?<![@#])"
    after = rf"(?![._-]?{_LETTER})" if re.match(_LETTER, folded[-1:]) else ""
    return re.compile(before + body + after)
