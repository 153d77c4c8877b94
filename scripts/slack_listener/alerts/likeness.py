"""Which alerts are the same: those of one bot that differ only in numbers, ids or status.

A wrong match hides an incident, while a missed one costs only a turn. So whatever is not plainly a
number, an id or a status is taken to name the service or the error, and must be equal.
"""

import hashlib
import re

from slack_listener.slack import markup
from slack_listener.slack.message import Message

LONGEST = 40_000  # An alert with more characters than this is like no other.

_RECOVERED = "resolved|recovered|recovery|cleared|closed|ok"
_ACTIVE = (
    "firing|alerting|alarm|(?:re-?)?triggered|re-?notif(?:y|ied)|(?:un)?acknowledged|escalat(?:ed|ing)"
    "|new|ongoing|regressed|regression|(?:re-?)?opened|open|warn|warning|critical"
)
_STATUS = re.compile(rf"\b(?:({_RECOVERED})|{_ACTIVE})\b")
# In `new-checkout` or `/open`, such a word is part of a name.
_STATUS_WORD = re.compile(rf"(?<![\w./-])(?:{_RECOVERED}|{_ACTIVE})(?![\w/-]|\.\w)")
_STATUS_EMOJI = re.compile(
    r":(?:\w{0,20}(?:circle|check_mark|square)|fire|warning|rotating_light|x|exclamation):"
)
_QUERY = re.compile(r"(://[^\s?]{0,500}+)\?\S*+")
# The number in `HTTP 502` or `ORA-00060` says which error it is.
_ERROR_CODE = re.compile(
    r"\b(?:http|status|code|errno|error|sqlstate|ora)[ :=_\"'-]{0,3}(\d{1,5}+)(?![\w%]|[.,:]\d)"
)
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Kubernetes ends a pod's name with random characters, among which there are no vowels.
_POD_SUFFIX = r"(?<=[a-z0-9])(?:-[bcdfghj-np-tv-z0-9]{8,10})?-[bcdfghj-np-tv-z0-9]{5}(?![\w-])"
_DATE_WORD = (
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|today|yesterday|just now"
    r"|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|ago)\b"
)
_VARYING = re.compile(f"{_UUID}|{_POD_SUFFIX}|{_DATE_WORD}")
_UNIT = re.compile(
    r"(?<=\d) ?(?:[nµum]?s|[mhdk]|[kmgt]i?b|[ap]m|st|nd|rd|th"
    r"|(?:sec(?:ond)?|min(?:ute)?|hour|day|byte|time|event|user|alert)s?)(?![^\W\d])"
)
_TOKEN = re.compile(r"[^\W_]+")
_HEX = re.compile(r"(?:0x)?[0-9a-f]{6,}")
_DIGITS = re.compile(r"\d+")
_SYLLABLES = re.compile(r"[aeiou][a-z]{1,2}[aeiouy]")


def fingerprint(alert: Message) -> str:
    """It is equal for alerts that are the same, and "" for one with no words to tell it by."""
    if len(alert.own_text) > LONGEST:
        return ""
    lines = [*_plain(alert).splitlines(), *(each.name.casefold() for each in alert.files)]
    # A group of alerts repeats its lines for each host, so their number and order do not count.
    essence = sorted(set(filter(None, map(_essence, lines))))
    if not essence:
        return ""
    return hashlib.sha256(repr((alert.author, alert.bot_name, essence)).encode()).hexdigest()[:16]


def is_recovery(alert: Message) -> bool:
    """Whether the first status that it gives says that the trouble is over."""
    found = _STATUS.search(_plain(alert))
    return bool(found and found[1])


def _plain(alert: Message) -> str:
    """A link's query is left out, as it holds time ranges and tracking ids."""
    return _QUERY.sub(r"\1", markup.readable(alert.own_text)).casefold()


def _essence(line: str) -> str:
    codes = _ERROR_CODE.findall(line)
    line = _STATUS_WORD.sub(" ", _STATUS_EMOJI.sub(" ", line))
    tokens = _TOKEN.findall(_VARYING.sub(" ", line))
    named = " ".join(each for each in tokens if not _is_id(each))
    return " ".join([*_DIGITS.sub(" ", _UNIT.sub(" ", named)).split(), *codes])


def _is_id(token: str) -> bool:
    """`9f86d081` and `q2x7k1pz` are ids, but `route53`, `k8s` and `http5xxerrors` are names."""
    numbers = len(_DIGITS.findall(token))
    if numbers and _HEX.fullmatch(token):
        return True
    if len(token) < 7:
        return False
    return numbers > 2 or (numbers > 1 and not _SYLLABLES.search(token))
