import re

from hypothesis import given
from hypothesis import strategies as st

from slack_listener.delivery.splitting import split
from tests.support.strategies import mixtures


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
