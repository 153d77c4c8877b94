import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slack_listener.slack import markup, words
from slack_listener.slack.message import Identity
from slack_listener.sources import triggers
from tests.support.strategies import MARKUP


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("@ops", "hi @OPS, look", True),
        ("@ops", "ask @ops.", True),
        ("@ops", "*@ops* _@ops_", True),
        ("@ops", "<!subteam^S1|@ops> look", True),
        ("@ops", "@ops-bot @ops_2 @ops.team @opsy me@ops", False),
        ("ops", "devops, dev-ops, @ops, #ops", False),
        ("ops", "<https://example.com/ops> <http://ops.example.com|ops.example.com>", False),
        ("hey bot", "Hey\u00a0 BOT!", True),
        ("q&a", "time for Q&amp;A", True),
        ("it's broken", "It’s broken", True),
        ("c++", "in c++20", True),
        ("straße", "STRASSE", True),
        ("caf", "café", False),
        ("бот", "работа", False),
        ("काम", "कामना", False),
        ("机器人", "请机器人帮忙", True),
        ("@bot", "お願い＠botさん", True),
        ("บอท", "ช่วยบอทหน่อย", True),
        ("봇", "봇에게", True),
    ],
)
def test_phrase_matching(phrase, text, found):
    assert triggers.has_phrase(text, (phrase,)) == found


@given(st.text(min_size=1).filter(str.strip), MARKUP)
def test_any_phrase_is_found_when_it_stands_alone(phrase, noise):
    triggers.has_phrase(noise, (phrase,))
    assert triggers.has_phrase(f"well {markup.escape(phrase)} then", (phrase,))


@pytest.mark.parametrize(
    ("text", "found"),
    [("<@U0BOT> hi", True), ("hi <@B0BOT|bot>", True), ("<@B0OTHER> &lt;@B0BOT&gt;", False)],
)
def test_both_of_the_bots_ids_are_mentions(text, found):
    """https://github.com/NousResearch/hermes-agent/issues/85835"""
    assert triggers.mentions_bot(text, Identity("U0BOT", "B0BOT", "T1")) == found


def test_no_run_of_combining_characters_is_normalised_whole():
    everything = map(chr, range(sys.maxunicode + 1))
    marks = [c for c in everything if unicodedata.combining(unicodedata.normalize("NFKD", c)[0])]
    for mark in marks:
        assert words.fold("a" + mark * 100).count("\u034f") == 3
    assert triggers.has_phrase("a" + "\u0301\u0316" * 20_000 + " cafe\u0301", ("café",))
