"""Which alerts are the same: those of one bot that differ only in numbers, ids or status.

A wrong match hides an incident, while a missed one costs only a turn. So whatever is not plainly a
number, an id or a status is taken to name the service or the error, and must be equal. So must a
number that is plainly a port or an error code.
"""

import hashlib
import re
from collections.abc import Iterable

from slack_listener.alerts import status
from slack_listener.slack import markup
from slack_listener.slack.message import Message

LONGEST = 40_000  # An alert with more characters than this is like no other.
FIRST_CLIENT_PORT = 32_768  # From here up, a port is a client's and changes with each connection.

_ADDRESS = re.compile(r"(://[^\s?]*+)(?:\?\S*+)?")
_ID_IN_PATH = re.compile(r"/(?=[A-Za-z]*+\d++[A-Za-z])[A-Za-z0-9]{10,}+(?![\w.-])")
# These numbers say which error it is.
_ERROR_CODE = re.compile(
    r"\b(?:http|status|code|errno|error|sqlstate|ora|signal|responded with|returned)"
    r"[ :=_\"'\[-]{0,3}[a-z]{0,3}+\d{1,5}+(?![\w%]|[.,:]\d)"
    r"|(?<!\d)[1-5]xx|\bcve-\d{4}-\d++"
)
_HOST = r"(?<![\w.-])(?:[a-z][\w.-]*+|\d++(?:\.\d++){3})|\]"
_PORT = re.compile(
    rf"(?:(?:{_HOST}):|\bport[ :=\"']{{1,3}}|(?<![\w.])(?=\d{{2,5}}/(?:tcp|udp)))"
    r"(\d{2,5}+)(?![\w%]|[.,:]\d)"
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
_ID = re.compile("|".join(_IDS))
_VARYING = re.compile("|".join([*_IDS, _DATE_WORD, _NUMBER]))
_WORD = re.compile(r"[^\W_]+")


def fingerprint(alert: Message) -> str:
    """It is equal for alerts that are the same, and "" for one with no words to tell it by."""
    if len(alert.own_text) > LONGEST:
        return ""
    lines = _lines(alert)
    # A group of alerts repeats its lines for each host, so their number and order do not count.
    essence = _essences([*lines, *(each.name.casefold() for each in alert.files)])
    if not essence:
        return ""
    # In a list of services, those that are well tell which one is in trouble.
    well = [] if status.is_recovery(lines) else _essences(filter(status.says_well, lines))
    identity = (alert.author, alert.bot_name, essence, well)
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


def is_recovery(alert: Message) -> bool:
    return status.is_recovery(_lines(alert))


def _lines(alert: Message) -> list[str]:
    """A link loses its query, which holds time ranges and tracking ids."""
    text = _ADDRESS.sub(
        lambda found: _ID_IN_PATH.sub("/", found[1]), markup.readable(alert.own_text)
    )
    return status.lowered(text).splitlines()


def _essences(lines: Iterable[str]) -> list[str]:
    return sorted(set(filter(None, map(_essence, lines))))


def _essence(line: str) -> str:
    rest = status.removed_from(line)
    words = _WORD.findall(_VARYING.sub(" ", rest))
    return " ".join([*words, *_ERROR_CODE.findall(line), *_service_ports(rest)])


def _service_ports(line: str) -> list[str]:
    """An id can be a host's name, and an IPv6 address must not be taken for a host and a port."""
    ports = _PORT.findall(_ID.sub("id", line))
    return [each for each in ports if int(each) < FIRST_CLIENT_PORT]
