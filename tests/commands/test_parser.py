import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slack_listener.commands import parser
from slack_listener.commands.table import COMMANDS
from slack_listener.slack import markup
from slack_listener.slack.message import Message
from slack_listener.slack.payloads import LONGEST_TEXT
from tests.support.strategies import MARKUP, mixtures

SEEDED = settings(derandomize=True, deadline=None, max_examples=200)
TRIGGERS = ["U0BOT"], ("@ops",)
NEAR_COMMANDS = mixtures(
    *("!", "！", " ", "\n", "`", "*", ":", "-", "<@U0BOT>", "@ops", "all", "please", "yes"),
    *("\u017ftop", "den\u0131", "\u0301", *COMMANDS),
)


def reply(text):
    return Message("C1", "2.000000", "1.000000", text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" !STOP. ", ("stop", "")),
        ("`!approve`", ("approve", "")),
        ("<@U0BOT>: !deny a &lt; b", ("deny", "a < b")),
        ("@Ops !status", ("status", "")),
        ("!deny `make clean` is enough", ("deny", "`make clean` is enough")),
        ("!deny: .env is secret", ("deny", ".env is secret")),
        ("*!approve* !", ("approve", "")),
        ("!stopwatch", None),
        ("!approve-not", None),
        ("do not !approve", None),
        ("&gt; !approve", None),
        ("<@U0OTHER> !approve", None),
    ],
)
def test_command_opens_the_message(text, expected):
    assert parser.parse(text, ["U0BOT"], ("@ops",)) == expected


@SEEDED
@given(MARKUP, st.sampled_from(list(COMMANDS)))
def test_words_before_a_command_make_it_ordinary_text(noise, command):
    assert parser.parse(f"x{noise} !{command}", ["U0BOT"], ()) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Stop!", ("stop", "")),
        ("<@U0BOT> please stop all", ("stop", "all")),
        ("@ops: help?", ("help", "")),
        ("help all", None),
        ("don't stop", None),
        ("stop it from paging", None),
        ("approve", None),
        ("<@U0OTHER> stop", None),
    ],
)
def test_only_stop_and_help_work_bare_and_only_alone(text, expected):
    assert parser.parse_bare(reply(text), *TRIGGERS) == expected


@SEEDED
@given(NEAR_COMMANDS | MARKUP)
def test_any_text_is_a_known_command_or_none(text):
    found = [parser.parse(text, *TRIGGERS), parser.parse_bare(reply(text), *TRIGGERS)]
    assert all(name in COMMANDS for name, _ in filter(None, found))
    assert sum(map(bool, [*found, parser.is_bare_yes(reply(text), *TRIGGERS)])) <= 1
    assert parser.is_command(reply(text), *TRIGGERS) == any(found)


@SEEDED
@given(st.sampled_from(list(COMMANDS)), st.sampled_from("x`.*_!"), NEAR_COMMANDS | MARKUP)
def test_argument_arrives_as_it_was_typed(command, opening, rest):
    typed = f"{opening}x{rest}".strip()
    assert parser.parse(f"!{command} {markup.escape(typed)}", *TRIGGERS) == (command, typed)


def test_text_past_the_limit_is_no_command():
    longest = "!deny ".ljust(LONGEST_TEXT, "x")
    assert parser.parse(longest, *TRIGGERS) == ("deny", longest[6:])
    assert parser.parse(longest + "x", *TRIGGERS) is None
