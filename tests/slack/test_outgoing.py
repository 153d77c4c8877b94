import pytest
from hypothesis import given, settings

from slack_listener.delivery.splitting import split
from slack_listener.simulator.markup import live_pings
from slack_listener.slack import markup, outgoing
from tests.support.strategies import mixtures

CODE = 'notify("<!channel> <@U123>")  # @here && a < b'
TRICKY = mixtures(
    *(
        "```",
        "~~~",
        "`",
        "``",
        "\n",
        "> ",
        "    ",
        "\t",
        "- ",
        "| ",
        "**",
        "\\",
        "[a](https://b)",
        "<",
        ">",
    ),
    *("<!channel>", "<@U1>", "<!subteam^S1>", "@here", "!here>", "\u2060"),
)


def literals(node):
    if isinstance(node, list):
        return [text for each in node for text in literals(each)]
    return [node["text"]] if node["type"] == "text" else literals(node.get("elements", []))


@pytest.mark.parametrize(
    "answer",
    [
        f"Run:\n```python\n{CODE}\n```\nDone, <!here>.",
        f"~~~\n{CODE}\n~~~",
        f"````\n{CODE}",
        f"1. Run:\n   ```\n   {CODE}\n   ```",
        f"> ```\n> {CODE}\n> ```",
        f"- **Use** `{CODE}` for <!channel>, see [this](https://example.com)",
        f"Use:\n\n    {CODE}\n\nDone, <!here>.",
        f"# Use\n\t{CODE}",
        f"1. Run:\n\n       {CODE}",
        f"- One\n\nThen:\n\n    {CODE}",
        f"A lone ` and ``{CODE}``",
    ],
)
def test_code_arrives_unchanged_and_pings_nobody(slack, workspace, thread, answer):
    """https://github.com/NousResearch/hermes-agent/issues/26869"""
    ts = workspace.poster.post(thread, "1", markup.inert(answer))
    assert CODE in literals(slack.message(thread.channel, ts)["blocks"])
    workspace.poster.edit(thread.channel, ts, markup.inert(answer))
    assert CODE in literals(slack.message(thread.channel, ts)["blocks"])
    assert slack.pings == []


def test_indented_code_keeps_its_blank_lines_and_inner_indents():
    [block] = outgoing.blocks(markup.inert("    if a:\n\n        say @here\n"))
    assert literals(block) == ["if a:\n\n    say @here"]


@pytest.mark.parametrize("before", ["Words\n", "- Item\n\n", "1. One\n    - Two\n\n"])
def test_indented_prose_is_not_taken_for_code(before):
    sent = outgoing.content(markup.inert(f"{before}    tell <!here>"))
    assert sent == {"markdown_text": f"{before}    tell &lt;!here>"}


def test_an_ordinary_answer_goes_as_markdown():
    answer = "Hi <!here>\n```\na < b && c\n```"
    assert outgoing.content(markup.inert(answer)) == {
        "markdown_text": "Hi &lt;!here>\n```\na < b && c\n```"
    }


@pytest.mark.parametrize("plain", [False, True])
def test_only_our_own_mention_pings(slack, workspace, thread, person, plain):
    question = markup.inert(f"<@U123> may I?\n```\n{CODE}\n```") + f"\n<@{person}>: reply"
    ts = workspace.poster.post(thread, "1", question, plain=plain)
    assert set(slack.pings) == {f"<@{person}>"}
    assert CODE in markup.unescape(slack.message(thread.channel, ts)["text"])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TRICKY)
def test_nothing_pings_however_it_is_fenced_or_split(answer):
    safe = markup.inert(answer)
    for piece in (safe, *split(safe, 40)):
        assert list(live_pings([outgoing.content(piece), outgoing.plain(piece)])) == []


@pytest.mark.parametrize("unit", ["`", "` ", "[", "[a](http://", " ", "> ", "<@U", "```\n"])
def test_a_long_run_of_marks_is_laid_out_within_the_suites_timeout(unit):
    assert outgoing.blocks(markup.inert("`@here` " + unit * 200_000))[0]["type"] == "rich_text"
