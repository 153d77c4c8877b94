import pytest

from slack_listener.tools.pull_request import rules

JOINER = "\u2060"


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("https://github.com/acme/shop", "acme/shop"),
        ("https://GitHub.com/acme/shop.js.git/", "acme/shop.js"),
        ("git@github.com:acme/shop.git", "acme/shop"),
        ("ssh://git@github.com:22/acme/shop.git", "acme/shop"),
        ("https://github.com.example.org/acme/shop", ""),
        ("https://example.org/github.com/shop", ""),
        ("git@gitlab.com:acme/shop.git", ""),
        ("https://github.com/acme/shop/tree/main", ""),
        ("/srv/git/shop", ""),
    ],
)
def test_only_a_repository_on_githubs_own_host_has_a_name_there(address, name):
    assert rules.name_on_github(address, "https://github.com") == name


@pytest.mark.parametrize(
    "text", ["@all", "cc _@acme/team_", "&#64;all", "&commat;all", "![](x)", "<img src=x>", "<!--"]
)
def test_mentions_images_and_tags_are_broken_but_read_the_same(text):
    assert JOINER in rules.inert(text)
    assert rules.inert(text).replace(JOINER, "") == text


def test_ordinary_markdown_is_left_alone():
    text = "Fixes #12: **a < b** && [see](https://example.org), from dev@example.org!"
    assert rules.inert(text) == text


@pytest.mark.parametrize("title", ["", " \n", "x" * 257])
def test_title_that_github_would_refuse_is_refused_first(title):
    with pytest.raises(rules.NotProposed, match="title"):
        rules.title_from(title)


def test_long_body_is_refused_and_a_lone_surrogate_is_not():
    assert rules.body_from("half \ud83d") == "half ?"
    with pytest.raises(rules.NotProposed, match="60,000"):
        rules.body_from("x" * 60_001)


def test_name_in_the_credit_stays_text():
    line = rules.credit(["[x](y)\n@all"], "link")
    assert line == f"Requested by \\[x\\](y) @{JOINER}all in [Slack](link)."
