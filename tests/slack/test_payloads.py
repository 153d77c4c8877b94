import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slack_listener.simulator import HttpResponse
from slack_listener.slack import decoding, documents, markup, payloads
from slack_listener.slack.message import Message
from slack_listener.sources import triggers

TS = "1700000000.000100"


def parse(**raw):
    return payloads.parse("C1", {"ts": TS} | raw)


def seen(**raw):
    return markup.readable(parse(bot_id="B1", **raw).whole_text)


def plain(text):
    return {"type": "plain_text", "text": text}


def run(*elements, kind="section"):
    inline = [{"type": "text", "text": e} if isinstance(e, str) else e for e in elements]
    return {"type": f"rich_text_{kind}", "elements": inline}


def rich(*elements):
    return {"type": "rich_text", "elements": list(elements)}


def event(**fields):
    return {"event": {"type": "message", "channel": "C1", "ts": "1700000009.000000"} | fields}


def test_a_body_is_read_beside_its_fallback():
    """https://github.com/42wim/matterbridge/issues/2062"""
    assert seen(text="New ticket", blocks=[rich(run("db-2 is down"))]) == "New ticket\ndb-2 is down"


@pytest.mark.parametrize("author", [{"client_msg_id": "1", "user": "U1"}, {"bot_id": "B1"}])
def test_the_twin_of_a_text_is_not_read_twice(author):
    text = "*see* <#C2|ops> <http://a.com|a.com>\n• one &amp; `two`\n&gt; said\n```ls```"
    link = {"type": "link", "url": "http://a.com", "text": "a.com"}
    twin = rich(
        run("see ", {"type": "channel", "channel_id": "C2"}, " ", link),
        {"type": "rich_text_list", "elements": [run("one & two")]},
        run("said", kind="quote"),
        run("ls", kind="preformatted"),
    )
    assert parse(text=text, blocks=[twin], **author).whole_text == text


def test_rich_text_keeps_its_structure():
    steps = {"type": "rich_text_list", "style": "ordered", "offset": 2, "indent": 1}
    struck = {"type": "text", "text": "alpha", "style": {"strike": True}}
    blocks = rich(
        steps | {"elements": [run(struck), run({"type": "emoji"}, "bravo")]},
        run("a\nb", kind="quote"),
        run("x < y", kind="preformatted"),
        run({"type": "date", "timestamp": 0}, " ", {"type": "color", "value": "#F00"}),
    )
    assert seen(blocks=[blocks]).split("\n") == [
        *("    3. ~alpha~", "    4. bravo", "> a", "> b", "```", "x < y", "```"),
        "1970-01-01 00:00 UTC #F00",
    ]


def test_a_table_keeps_repeated_and_empty_cells():
    row = [{"type": "raw_text", "text": "up"}, None, rich(run("up")), {"value": 0}]
    table = {"type": "table", "rows": [row, row], "column_settings": [{"align": "left"}]}
    assert seen(attachments=[{"blocks": [table]}]) == "| up |  | up | 0 |\n| up |  | up | 0 |"


URL = "https://example.com/a?b=1&c=2"
BUTTON = {"type": "button", "text": plain("Open"), "url": URL, "value": "hidden"}
OPTION = {"text": plain("High"), "value": "hidden"}
CHART = {"type": "pie", "segments": [{"label": "eu", "value": 4}]}


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ({"type": "section", "text": plain("A"), "accessory": BUTTON}, f"A\n[Open {URL}]"),
        ({"type": "card", "body": plain("B"), "title": plain("A")}, "A\nB"),
        ({"type": "container", "title": plain("A"), "child_blocks": [rich(run("B"))]}, "A\nB"),
        ({"type": "carousel", "elements": [{"type": "card", "subtext": plain("A")}]}, "A"),
        ({"type": "image", "alt_text": "Load", "image_url": URL, "image_width": 9}, f"Load\n{URL}"),
        ({"type": "video", "title": plain("A"), "video_url": URL}, f"A\n{URL}"),
        ({"type": "input", "element": {"initial_option": OPTION}}, "(selected) High"),
        ({"type": "data_visualization", "title": "Use", "chart": CHART}, "Use\neu: 4"),
        ({"type": "task_card", "task_id": "1", "title": "A", "status": "error"}, "A\nerror"),
        ({"type": "hologram", "block_id": "x", "beams": [{"motto": "A"}]}, "A"),
        (rich(run({"type": "canvas", "file_id": "F1", "url": URL, "label": "A"})), f"A ({URL})"),
        (rich(run({"type": "future", "thing_id": "1"})), "[future]"),
    ],
)
def test_a_block_shows_what_a_reader_sees_and_no_more(block, expected):
    assert seen(blocks=[block]) == expected


def test_an_alert_shows_its_fields_picture_and_actions():
    alert = {
        "id": 1,
        "color": "danger",
        "fallback": "An alert",
        "image_url": URL,
        "fields": [{"title": "a", "value": "down", "short": True}, {"title": "b", "value": "down"}],
        "title": "Disk full",
        "actions": [{"type": "button", "text": "Silence", "url": URL, "name": "hidden"}],
    }
    expected = ["Disk full", "a: down", "b: down", URL, f"[Silence {URL}]"]
    assert seen(attachments=[alert, {"fallback": "Last"}]).split("\n") == [*expected, "Last"]


@pytest.mark.parametrize("author", [{"user": "U1"}, {"bot_id": "B1"}])
@pytest.mark.parametrize(
    "others",
    [
        {"attachments": [{"is_share": True, "text": "<@U0BOT> triage"}]},
        {"attachments": [{"from_url": URL, "title": "<@U0BOT> triage"}]},
        {"attachments": [{"message_blocks": [{"message": {"blocks": [rich(run("triage"))]}}]}]},
        {"files": [{"transcription": {"preview": {"content": "triage"}}}]},
        {"files": [{"name": "a", "title": "triage"}]},
    ],
)
def test_words_of_others_are_shown_but_are_not_the_authors(author, others):
    message = parse(blocks=[{"type": "divider"}], **author, **others)
    assert "triage" in message.attached
    assert (message.text, message.own_text) == ("", "")


def test_an_email_names_its_people_and_attachments():
    people = {"to": [{"original": "Pay <pay@a.example>"}], "cc": [{"address": "b@a.example"}]}
    mail = {"name": "Bill", "subject": "Bill", "attachments": [{"filename": "77.pdf"}], **people}
    assert seen(files=[mail]).split("\n") == [
        "File Bill, to: Pay <pay@a.example>",
        "File Bill, cc: b@a.example",
        "File Bill, attachments (not fetched): 77.pdf",
    ]


def test_literal_text_and_addresses_cannot_pose_as_mentions():
    blocks = [
        {"type": "header", "text": plain("<@U0BOT>")},
        {"type": "image", "image_url": "@U0BOT"},
        rich(run("<@U0BOT>", {"type": "link", "url": "@U0BOT"})),
        rich(run({"type": "channel", "channel_id": "C1><@U0BOT"})),
    ]
    assert markup.mentions(parse(bot_id="B1", blocks=blocks).whole_text) == []


def test_files_of_a_shared_message_are_marked_and_an_app_cannot_invent_them():
    shared = [{"is_share": True, "files": [{"id": "F1"}]}]
    assert [each.is_quoted for each in parse(user="U1", attachments=shared).files] == [True]
    assert parse(bot_id="B1", attachments=shared).files == ()


def test_an_edit_is_a_change_and_a_new_preview_is_none():
    before = {"ts": TS, "text": "restart alpha1", "user": "U1"}

    def change(**fields):
        body = event(subtype="message_changed", previous_message=before, message=before | fields)
        return payloads.change_from_event(body)

    assert [each.text for each in change(text="restart bravo2")] == [
        "restart alpha1",
        "restart bravo2",
    ]
    assert change(attachments=[{"text": "resolved"}]).after.attached == "resolved"
    assert change(subtype="tombstone", text="This message was deleted.").after.deleted
    assert change(attachments=[{"from_url": URL, "title": "A page"}], reply_count=1) is None


def test_a_deletion_names_its_message_and_is_no_request():
    before = {"ts": TS, "thread_ts": "1600000000.000000", "text": "wipe it"}
    body = event(subtype="message_deleted", deleted_ts=TS, previous_message=before)
    change = payloads.change_from_event(body)
    assert change.before.text == "wipe it"
    assert change.after == Message("C1", TS, "1600000000.000000", deleted=True)
    assert payloads.from_event(body) is None
    assert payloads.change_from_event(event(subtype="message_deleted", deleted_ts=TS)).after.deleted


@pytest.mark.parametrize("depth", [400, 5_000, 100_000])
def test_one_strange_message_does_not_block_its_page(slack, workspace, channel, depth):
    nest = '[{"elements":' * depth + '"]}\\""' + "}]" * depth
    strange = f'{{"ts":"1.1","text":"a\\ud800 \\ud83d\\ude00","blocks":{nest},"n":{"9" * 5000}}}'
    body = f'{{"ok":true,"messages":[{strange},7,{{"ts":"x"}},{{"ts":"2.2","text":"next"}}]}}'
    slack.fail("conversations.history", HttpResponse(200, body.encode()))
    first, second = workspace.reader.history_page(channel, 0).messages
    assert (first.text, first.attached) == ("a\ufffd 😀", decoding.TOO_DEEP)
    assert second.text == "next"


@pytest.mark.parametrize("field", ["elements", "rows", "text", "fallback", "initial_x", "other"])
@pytest.mark.parametrize(
    "kind", ["rich_text_section", "rich_text_quote", "rich_text_list", "button", "table", "new"]
)
def test_no_kind_of_nesting_is_too_deep(kind, field):
    node = {}
    for _ in range(5_000):
        node = {"type": kind, field: [node]}
    assert seen(text="a", blocks=[node, rich(run(node)), plain("last")]).endswith("last")


FIELDS = st.sampled_from(
    """type subtype ts thread_ts text blocks attachments elements rows items files url value style
    name user bot_id metadata event_type event_payload edited message previous_message is_share
    message_blocks transcription preview content size mode timestamp offset indent from title
    user_id fallback initial_option client_msg_id bot_profile reactions users reply_users
    item reaction channel""".split()  # noqa: SIM905
)
KINDS = st.sampled_from(
    """rich_text rich_text_section rich_text_list rich_text_quote emoji date user link button table
    plain_text reaction_added message_changed message_deleted external
    slack_listener_post 1.5""".split()  # noqa: SIM905
)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.just("a\udc00<") | KINDS
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner),
    max_leaves=8,
)
OBJECTS = st.dictionaries(FIELDS, VALUES, max_size=5)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(OBJECTS, OBJECTS, KINDS)
def test_any_payload_gives_a_message_that_can_be_stored(outer, inner, kind):
    node = inner | {"type": kind}
    holders = {"blocks": [node, rich(run(node))], "attachments": [inner], "files": [inner]}
    for raw in (outer, outer | holders):
        message = payloads.parse("C1", raw)
        assert msgspec.json.decode(msgspec.json.encode(message), type=Message) == message
        assert message.at >= 0
        assert message.attached.endswith(message.quoted)
        for body in (raw, event(**raw), event(subtype=kind, message=raw, previous_message=inner)):
            msgspec.json.encode([payloads.from_event(body), payloads.change_from_event(body)])
    reacted = {"type": "reaction_added", "item": {"channel": "C1", "ts": "1.5"} | inner} | outer
    msgspec.json.encode(payloads.reaction_from_event({"event": reacted}))


@settings(derandomize=True, deadline=None)
@given(VALUES, st.integers(0, 60))
def test_size_counts_each_character_and_value(value, limit):
    def size(node):
        parts = [*node, *node.values()] if isinstance(node, dict) else node
        inner = sum(map(size, parts)) if isinstance(node, list | dict) else 0
        return inner + (len(node) if isinstance(node, str | list | dict) else 0)

    assert decoding.is_larger_than(value, limit) == (size(value) > limit)


@pytest.mark.parametrize("field", ["text", "blocks", "attachments", "files", "reactions"])
def test_message_past_the_size_limit_keeps_only_its_start_and_says_so(field):
    excess = "x" * payloads.LARGEST if field == "text" else [{}] * payloads.LARGEST
    raw = {"ts": "2.5", "thread_ts": "1.5", "user": "U1", "text": "x", field: excess}
    message = payloads.parse("C1", raw)
    assert (message.ts, message.thread_ts, message.user) == ("2.5", "1.5", "U1")
    assert message.text == raw["text"][: payloads.LONGEST_TEXT]
    assert message.attached == payloads.TOO_LARGE


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["\\", "u", "d800", "\ud800", "\udc00", "😀", '"'])).map("".join))
def test_decoding_changes_nothing_but_lone_surrogates(text):
    source = json.dumps({"text": text})
    assert decoding.loads(source) == {"text": decoding.text(json.loads(source)["text"])}


@pytest.mark.parametrize(
    "unit", ["<", "<a", "<@U", "<a|", "&", "`", " ", "\n", "@here", "hey ", "\u0301\u0316", "1. "]
)
def test_a_million_repeats_are_read_within_the_suites_timeout(unit):
    """Anything quadratic would take hours."""
    text = unit * (1_000_000 // len(unit))
    assert parse(text=text, blocks=[rich(run("body"))]).attached == "body"
    assert not triggers.has_phrase(text, ("hey bot",))
    assert not triggers.addresses_someone(text + "x") or unit == "<@U"
    assert documents.as_text(text).endswith("\n")
