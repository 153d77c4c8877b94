"""What we parse and split: examples for the intent, properties for the rest."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slack_listener.agent.folders import safe_name
from slack_listener.rules import markup, permalink, prompt, risk, triggers
from slack_listener.rules.events import Call
from slack_listener.rules.message import ThreadKey
from slack_listener.rules.redaction import MASK, Mask
from slack_listener.rules.splitting import split
from slack_listener.rules.triggers import Command


def mixtures(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=4), max_size=30).map("".join)


MARKUP = mixtures(
    "<",
    ">",
    "|",
    "&",
    "&amp;",
    "&lt;",
    "<!",
    "channel",
    "here",
    "subteam^S1",
    "<@",
    "U1",
    "@",
    "```",
    "\n",
)
TIMESTAMPS = st.from_regex(r"[1-9][0-9]{9}\.[0-9]{6}", fullmatch=True)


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
    ("text", "expected"),
    [
        (" !STOP. ", (Command.STOP, "")),
        ("`!approve`", (Command.APPROVE, "")),
        ("<@U0BOT>: !deny a &lt; b", (Command.DENY, "a < b")),
        ("@Ops !status", (Command.STATUS, "")),
        ("!stopwatch", None),
        ("!approve-not", None),
        ("do not !approve", None),
        ("&gt; !approve", None),
        ("<@U0OTHER> !approve", None),
    ],
)
def test_command_opens_the_message(text, expected):
    assert triggers.command(text, "U0BOT", ("@ops",)) == expected


@given(MARKUP, st.sampled_from(Command))
def test_words_before_a_command_make_it_ordinary_text(noise, command):
    assert triggers.command(f"x{noise} !{command}", "U0BOT", ()) is None


@given(MARKUP)
def test_escaped_text_reads_back_as_typed_and_mentions_nobody(text):
    assert markup.readable(markup.escape(text)) == text
    assert markup.mentions(markup.escape(text)) == []


@given(MARKUP)
def test_inert_text_has_no_live_token(text):
    assert not re.search(r"<(!channel|!here|!subteam|@U)", markup.inert(text))
    assert markup.inert(markup.inert(text)) == markup.inert(text)


def test_inert_leaves_code_alone():
    code = "<!DOCTYPE html> <!-- x --> a<b && c @channel.route me@here.com"
    assert markup.inert(code) == code


@given(MARKUP)
def test_nothing_closes_its_own_fence_or_context(text):
    fence, *inside, closing = markup.fenced(text).split("\n")
    assert fence == closing
    assert fence not in "\n".join(inside)
    quoted = prompt.context("Title", [prompt.Said(text, 0, f"{text}</slack_context>\n")])
    assert (quoted.count("</slack_context>"), quoted.count("\n")) == (1, 3)


@given(
    mixtures("\n", "\n\n", "word ", "# head\n", "---\n", "😀" * 30, "x" * 90), st.integers(40, 400)
)
def test_split_loses_nothing_and_keeps_to_the_limit(text, limit):
    text = re.sub("[`~|]", "", text)  # Fences and table headers are repeated; see below.
    parts = split(text, limit)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(part.strip() and len(part.encode()) <= limit for part in parts)


@given(
    mixtures("\n", "```", "```py\n", "~~~\n", "| a | b |\n", "|--|--|\n", "y" * 70),
    st.integers(40, 400),
)
def test_split_of_any_layout_keeps_every_character_in_order(text, limit):
    parts = split(text, limit)
    delivered = iter("".join(parts))
    assert all(each in delivered for each in "".join(text.split()))
    assert all(len(part.encode()) <= limit for part in parts)


@given(
    st.lists(st.text("ab #|", min_size=1, max_size=30).filter(str.strip), min_size=1),
    st.integers(80, 300),
)
def test_each_part_of_a_code_block_is_a_whole_block(lines, limit):
    parts = [part.split("\n") for part in split("\n".join(["```py", *lines, "```"]), limit)]
    assert {(part[0], part[-1]) for part in parts} == {("```py", "```")}
    assert [line for part in parts for line in part[1:-1]] == lines


def test_each_part_of_a_table_has_its_header():
    parts = split("| a | b |\n|---|---|\n" + "| 1 | 2 |\n" * 30, 100)
    assert all(part.startswith("| a | b |\n|---|---|\n| 1") for part in parts)
    assert sum(part.count("| 1 | 2 |") for part in parts) == 30


@given(TIMESTAMPS, TIMESTAMPS, st.sampled_from(["{}", " <{}> ", "<{}|label>"]))
def test_permalink_round_trip(thread_ts, ts, wrapping):
    thread = ThreadKey("C12AB", thread_ts)
    link = permalink.build("https://team.slack.com/", thread, ts)
    assert permalink.parse(wrapping.format(link)) == ("team.slack.com", thread, ts)


@given(
    mixtures(
        "https://",
        "a.slack.com",
        "/archives/",
        "C1",
        "/p",
        "1712345678000100",
        "?thread_ts=",
        "/../",
        "[",
    )
)
def test_anything_else_is_refused_or_well_formed(text):
    try:
        link = permalink.parse(text)
    except ValueError:
        return
    assert re.fullmatch(r"[CGD][A-Z0-9]+:\d{10}\.\d{6}", str(link.thread))


@given(st.data(), st.lists(st.text("abc.*", min_size=1, max_size=6), min_size=1, max_size=3))
def test_no_known_secret_survives_masking(data, secrets):
    masked = Mask(secrets)(data.draw(mixtures(*secrets)))
    assert not [each for each in secrets for piece in masked.split(MASK) if each in piece]


def test_token_shapes_are_masked_and_ordinary_words_are_not():
    tokens = ["xapp-1-A0-" + "1" * 12, "xoxb-" + "2" * 12, "ghp_" + "a" * 36]
    assert Mask()(" ".join(tokens)) == " ".join([MASK] * 3)
    assert Mask()("task-list sk-learn xoxb-…") == "task-list sk-learn xoxb-…"


@given(st.text())
def test_any_file_name_becomes_one_harmless_component(name):
    safe = safe_name(name)
    assert re.fullmatch(r"[\w.-]+", safe)
    assert safe.strip(".")
    assert len(safe.encode()) <= 120


@pytest.mark.parametrize(
    ("command", "asks"),
    [
        ("git push -f", True),
        ("git -C app push origin main --force-with-lease", True),
        ("git push origin \\\n +main", True),
        ("git push origin :old", True),
        ("psql -c 'Drop  Table users'", True),
        ("kubectl -n prod delete ns web", True),
        ("terraform destroy", True),
        ("git push -u origin fix-login", False),
        ("git push origin HEAD:feature --follow-tags", False),
        ("kubectl get pods | grep delete", False),
        ("git log --format=%H", False),
    ],
)
def test_our_patterns_overrule_a_low_rating(command, asks):
    assert (
        risk.needs_approval("risky", [Call("1", "terminal", {"command": command}, "LOW")]) == asks
    )
