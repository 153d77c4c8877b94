import pytest
from hypothesis import given, settings
from markdown_it import MarkdownIt

from slack_listener.tools.pull_request import text
from slack_listener.tools.pull_request.rules import NotProposed
from tests.support.strategies import mixtures

JOINER = "\u2060"
CODE = "@cache def f() -> List<int>: return x![0] &#1;"


@pytest.mark.parametrize("disarm", [text.title_from, text.body_from])
@pytest.mark.parametrize(
    "live",
    [
        "@all",
        "cc _@acme/team_",
        "&#64;all",
        "&commat;all",
        "![](x)",
        "<img src=x>",
        "<!--",
        "<1`a@b.c>",
    ],
)
def test_mentions_images_and_tags_are_broken_but_read_the_same(live, disarm):
    assert JOINER in disarm(live)
    assert disarm(live).replace(JOINER, "") == live


def test_ordinary_markdown_is_left_alone():
    body = "Fixes #12: **a < b** && [see](https://example.org), from dev@example.org!"
    assert text.body_from(body) == body


@pytest.mark.parametrize(
    "layout",
    [
        "```py\n%s\n```",
        "~~~\n```\n%s\n~~~",
        "1. Then:\n\n   ```\n   %s\n   ```",
        "> ```\n> %s\n> ```",
        "Like so:\n\n    %s",
        "See https://example.org for **`%s`**.",
        "| a |\n|---|\n| `%s` |",
    ],
)
def test_code_arrives_as_written_and_what_follows_it_does_not_ping(layout):
    code = layout % CODE
    assert text.body_from(f"{code}\n\n@all") == f"{code}\n\n@{JOINER}all"


@pytest.mark.parametrize(
    "body",
    [
        "\\`@all`",
        "``` @all\n```",
        "- ```\n@all",
        "Text\n    @all",
        "https://example.org/` @all `",
        "- a |\n|-|\n     @all",
        "| a | b |\n|-|-|\n| ` | @all ` |",
        "See[^1]\n\n[^1]: This.\n\n    @all",
        f"@{JOINER}0{JOINER} `@x` @all",
    ],
)
def test_what_only_looks_like_code_does_not_ping(body):
    assert f"@{JOINER}all" in text.body_from(body)


def test_address_with_an_at_sign_still_leads_there():
    body = "[It](https://example.org/@acme/ui), or https://example.org/@acme"
    assert text.body_from(body) == body.replace("@", "%40")


LAYOUTS = ("`", "``", "```", "~~~", "\n", "\n\n", "    ", "> ", "- ", "|", "\n|-|\n", "\\", " ")


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(mixtures(*LAYOUTS, " @all", " &#64;all", "<b>", "![a](b)", "[", "](", ")", "<1", ">"))
def test_no_markdown_leaves_a_mention_a_tag_or_an_image_outside_code(body):
    blocks = MarkdownIt("commonmark").enable("table").parse(text.body_from(body))
    pieces = [*blocks, *(piece for block in blocks for piece in block.children or ())]
    assert not [each for each in pieces if each.type in ("html_block", "html_inline", "image")]
    assert not [each for each in pieces if each.type == "text" and " @all" in each.content]


@pytest.mark.parametrize("title", ["", " \n", "x" * 257])
def test_title_that_github_would_refuse_is_refused_first(title):
    with pytest.raises(NotProposed, match="title"):
        text.title_from(title)


def test_long_body_is_refused_and_a_lone_surrogate_is_not():
    assert text.body_from("half \ud83d") == "half ?"
    with pytest.raises(NotProposed, match="60,000"):
        text.body_from("x" * 60_001)


def test_name_in_the_credit_stays_text():
    line = text.credit(["[x](y)\n@all"], "link")
    assert line == f"Requested by \\[x\\](y) @{JOINER}all in [Slack](link)."
