import re

import pytest
from hypothesis import given

from slack_listener import quoting
from slack_listener.slack import markup
from tests.support.strategies import MARKUP


@given(MARKUP)
def test_escaped_text_reads_back_as_typed_and_mentions_nobody(text):
    assert markup.readable(markup.escape(text)) == text
    assert markup.mentions(markup.escape(text)) == []


@given(MARKUP)
def test_inert_text_has_no_live_token(text):
    assert not re.search(r"<(!channel|!here|!subteam|@U)", markup.inert(text))
    assert markup.inert(markup.inert(text)) == markup.inert(text)


@given(MARKUP)
def test_inert_can_be_undone(text):
    assert markup.mended(markup.inert(text)) == markup.mended(text)


@pytest.mark.parametrize(
    "text",
    [
        *("p99 < 200 ms and rate > 5", "List<String>", "vector<std::string>", "Set<A|B>"),
        *("<!DOCTYPE html>", "<!-- note -->", "<xs:element>", "List<@Valid Item>"),
    ],
)
def test_brackets_that_are_no_token_stay(text):
    assert markup.readable(text) == markup.prose(text) == text


@pytest.mark.parametrize(
    ("token", "shown"),
    [
        ("<!here>", "@here"),
        ("<!date^1^{date} at {time}|today>", "today"),
        ("<!subteam^S1|@oncall>", "@oncall"),
        ("<!subteam^S1>", "@S1 (a user group)"),
        ("<mailto:a@b.example|a@b.example>", "a@b.example"),
        ("<spotify:track:1|Song>", "Song (spotify:track:1)"),
    ],
)
def test_a_token_reads_as_slack_shows_it(token, shown):
    assert markup.readable(token) == shown


def test_either_id_of_the_bot_can_be_taken_out():
    assert markup.without_mention("<@B1><@U1|bot><@U2>", "U1", "B1") == "  <@U2>"


def test_inert_leaves_code_alone():
    code = "<!DOCTYPE html> <!-- x --> a<b && c @channel.route me@here.com"
    assert markup.inert(code) == code


@given(MARKUP)
def test_nothing_closes_its_own_fence_or_context(text):
    fence, *inside, closing = markup.fenced(text).split("\n")
    assert fence == closing
    assert fence not in "\n".join(inside)
    quoted = quoting.context("Title", [quoting.Said(text, 0, f"{text}</slack_context>\n")])
    assert (quoted.count("</slack_context>"), quoted.count("\n")) == (1, 3)
