import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from slack_listener.delivery.splitting import CUT_SHORT, LAYOUT_LIMIT, LONGEST_CHARACTERS, split
from tests.support.strategies import mixtures

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@seeded
@given(
    mixtures("\n", "\n\n", "word ", "# head\n", "---\n", "😀" * 30, "x" * 90), st.integers(40, 400)
)
def test_split_loses_nothing_and_keeps_to_the_limit(text, limit):
    text = re.sub("[`~|]", "", text)  # Fences and table headers are repeated; see below.
    parts = split(text, limit)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(part.strip() and len(part.encode()) <= limit for part in parts)


@seeded
@given(
    mixtures("\n", "```", "```py\n", "~~~\n", "| a | b |\n", "|--|--|\n", "y" * 70),
    st.integers(40, 400),
)
def test_split_of_any_layout_keeps_every_character_in_order(text, limit):
    parts = split(text, limit)
    delivered = iter("".join(parts))
    assert all(each in delivered for each in "".join(text.split()))
    assert all(len(part.encode()) <= limit for part in parts)


@seeded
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


CODE_LINES = st.sampled_from(["x = 1", "# not a heading", "    ```", "a\f```", "a\u2028~~~", "|-|"])


@st.composite
def code_blocks(draw):
    marks, item = (
        draw(st.sampled_from(["```", "~~~", "````"])),
        draw(st.sampled_from(["", "- ", "1. "])),
    )
    lines = [*draw(st.lists(CODE_LINES, min_size=1, max_size=12)), marks]
    return f"{item}{marks}py\n" + "".join(f"{' ' * len(item)}{each}\n" for each in lines)


def code_in(markdown):
    blocks = MarkdownIt("commonmark").parse(markdown)
    return "".join(each.content for each in blocks if each.type in ("fence", "code_block"))


@seeded
@given(st.lists(code_blocks() | st.just("# Title\n\nWords.\n"), max_size=6), st.integers(60, 200))
def test_a_reader_sees_the_same_code_in_the_parts_as_in_the_whole(blocks, limit):
    whole = "\n".join(blocks)
    assert "".join(code_in(part + "\n") for part in split(whole, limit)) == code_in(whole)


def test_no_part_has_more_headings_than_slack_lays_out():
    counts = [part.count("#") for part in split("# a\n" * (LAYOUT_LIMIT + 1))]
    assert counts == [LAYOUT_LIMIT, 1]


def test_text_past_the_limit_is_left_out_and_the_last_part_says_so():
    *parts, last = split("x" * (LONGEST_CHARACTERS + 1))
    assert (sum(map(len, parts)), last) == (LONGEST_CHARACTERS, CUT_SHORT)
