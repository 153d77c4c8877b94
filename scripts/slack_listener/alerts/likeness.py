"""Which alerts are the same: those of one bot that differ only in numbers, ids or status.

A wrong match hides an incident, while a missed one costs only a turn. So whatever is not plainly a
number, an id or a status is taken to name the service or the error, and must be equal.
"""

import hashlib
import re

from slack_listener.slack import markup
from slack_listener.slack.message import Message

LONGEST = 40_000  # An alert with more characters than this is like no other.

_OVER = "resolved|recovered|recovery|cleared|ok"
_ACTIVE = (
    "firing|alerting|problem|(?:re-?)?triggered|re-?notif(?:y|ied)|(?:un)?acknowledged"
    "|escalat(?:ed|ing)|new|ongoing|regressed|regression|re-?opened|warn|warning|critical"
)
# In `new-checkout` or `/ok`, such a word is part of a name.
_STATUS = re.compile(rf"(?<![\w./-])(?:({_OVER})|{_ACTIVE})(?![\w/-]|\.\w)")
_IN_CAPITALS = re.compile(r"\b(?:(UP)|DOWN|ALARM)\b")  # In small letters these are no status.
_STATUS_EMOJI = re.compile(
    r":(?:\w{0,20}(?:circle|check_mark|square)|fire|warning|rotating_light|x|exclamation):"
)
_ADDRESS = re.compile(r"(://[^\s?]*+)(?:\?\S*+)?")
_ID_IN_PATH = re.compile(r"/(?=[A-Za-z]*+\d++[A-Za-z])[A-Za-z0-9]{10,}+(?![\w.-])")
# These numbers say which error it is.
_ERROR_CODE = re.compile(
    r"\b(?:http|status|code|errno|error|sqlstate|ora|signal|port|responded with|returned)"
    r"[ :=_\"'\[-]{0,3}[a-z]{0,3}+\d{1,5}+(?![\w%]|[.,:]\d)"
    r"|(?<!\d)[1-5]xx|\bcve-\d{4}-\d++"
)
_IDS = (
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",  # A UUID.
    # An address in memory, a hash or a commit.
    r"(?<![^\W_])(?:0x[0-9a-f]++|(?=[a-f]*+\d[\da-f])[0-9a-f]{6,}+)(?![^\W_])",
    r"(?<![\w:])(?:[0-9a-f]{0,4}+:){3,7}[0-9a-f]{1,4}+\b",  # An IPv6 or MAC address.
    # A Kubernetes pod's name ends in random characters with no vowel, as `-mysql` seems to.
    r"-[bcdfghj-np-tv-z0-9]{8,10}-[bcdfghj-np-tv-z0-9]{5}(?![\w-])",
    r"-(?=[a-z]{0,3}\d\d?[a-z])[bcdfghj-np-tv-z0-9]{5}(?![\w-])",
    r"(?<![^\W_])(?:[a-z]{0,4}+\d++){4,}+[a-z]{0,4}+(?![^\W_])",  # Letters and digits by turns.
    r"(?<=[a-z]_)(?=[a-z]*+\d)[a-z0-9]{14,}+",  # The rest of one with a prefix, such as `req_`.
)
_DATE_WORD = (
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,?"
    r"|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?= (?:[a-z]{3,9} )?+\d)"
    r"|\b(?:today|yesterday|just now|ago)\b"
)
_NUMBER = (
    r"\d++(?: ?(?:[nµum]?s|[mhdk]|[kmgt]i?b|[ap]m|st|nd|rd|th"
    r"|(?:sec(?:ond)?|min(?:ute)?|hour|day|byte|time|event|user|alert)s?)(?![^\W\d]))?"
)
_VARYING = re.compile("|".join([*_IDS, _DATE_WORD, _NUMBER]))
_WORD = re.compile(r"[^\W_]+")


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
    """A link loses its query, which holds time ranges and tracking ids."""
    text = _ADDRESS.sub(
        lambda found: _ID_IN_PATH.sub("/", found[1]), markup.readable(alert.own_text)
    )
    return _IN_CAPITALS.sub(lambda found: "resolved" if found[1] else "firing", text).casefold()


def _essence(line: str) -> str:
    steady = _VARYING.sub(" ", _STATUS.sub(" ", _STATUS_EMOJI.sub(" ", line)))
    return " ".join([*_WORD.findall(steady), *_ERROR_CODE.findall(line)])
