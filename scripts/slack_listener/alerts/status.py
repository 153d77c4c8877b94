"""Reading whether an alert reports trouble or its end. All but `lowered` take lowered text."""

import re

_ENDED = "resolved|recovered|recovery|cleared"
_WELL = f"{_ENDED}|ok"
_TROUBLED = (
    "firing|alerting|problem|(?:re-?)?triggered|re-?notif(?:y|ied)|(?:un)?acknowledged"
    "|escalat(?:ed|ing)|new|ongoing|regressed|regression|re-?opened|warn|warning|critical"
)
_GREEN = r":(?:\w{0,20}check_mark|large_green_(?:circle|square)):|[✅✔🟢🟩]"
_RED = r":(?:x|(?:large_)?(?:red|orange|yellow)_(?:circle|square)):|[❌🔴🟠🟡🟥]"
# Some apps put one of these on every post, so they say nothing about the status.
_DECORATION = r":(?:\w{0,20}(?:circle|square)|fire|warning|rotating_light|exclamation):"


def _word(choices: str) -> str:
    """In `new-checkout` or `/ok`, such a word is part of a name."""
    return rf"(?<![\w./-])(?:{choices})(?![\w/]|-[^>]|\.\w)"


_ANY_WORD = _word(f"{_WELL}|{_TROUBLED}")
_ANY_SIGN = re.compile(f"{_GREEN}|{_RED}|{_DECORATION}|{_ANY_WORD}")
_STATUS = re.compile(f"(?P<well>{_GREEN}|{_word(_WELL)})|{_RED}|{_word(_TROUBLED)}")
_END = re.compile(_word(_ENDED))
_FORMER = re.compile(
    rf"\b(?:from|was|previously|(?:previous|old) (?:state|status))\W{{1,4}}{_ANY_WORD}"
    rf"|{_ANY_WORD} ?(?:->|=>|→)"
)
_IN_CAPITALS = re.compile(r"\b(?:(UP)|DOWN|ALARM)\b")


def lowered(text: str) -> str:
    """A word that is a status only in capitals is replaced by one that always is."""
    return _IN_CAPITALS.sub(lambda found: "ok" if found[1] else "firing", text).casefold()


def removed_from(line: str) -> str:
    return _ANY_SIGN.sub(" ", line)


def says_well(line: str) -> bool:
    """Whether the first present status in a line is a good one."""
    found = _present_status(line)
    return bool(found and found["well"])


def is_recovery(lines: list[str]) -> bool:
    """An opening "resolved" speaks for the whole alert. An "ok" may be about one item of a list."""
    stating = list(filter(_present_status, lines))
    if not (stating and says_well(stating[0])):
        return False
    return bool(_END.search(stating[0])) or all(map(says_well, stating))


def _present_status(line: str) -> re.Match[str] | None:
    return _STATUS.search(_FORMER.sub(" ", line))
