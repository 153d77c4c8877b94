"""A reaction stands as the answer only where words would add nothing."""

import shutil

import pytest

from slack_listener.simulator import steps
from slack_listener.threads import wording, wordless
from tests.support.listener import run


@pytest.fixture
def thanked(listener, model):
    ts = listener.ask()
    listener.tick()
    model.script = steps("NO_REPLY")
    return ts, listener.reply(ts, "thanks!")


def test_thanks_get_a_reaction_and_no_words_even_after_state_is_lost(
    listener, slack, model, thanked
):
    ts, thanks = thanked
    listener.tick()
    assert slack.reactions(listener.channel, thanks) == {"white_check_mark"}
    assert listener.record(ts).outcomes[-1].is_wordless
    calls = len(model.prompts)
    shutil.rmtree(listener.state_dir)
    listener.tick()
    assert (listener.answers(ts), len(model.prompts)) == (["The answer."], calls)


def test_first_request_always_gets_words(listener, model):
    model.script = steps("NO_REPLY")
    ts = listener.ask()
    listener.tick()
    assert listener.answers(ts) == [wording.NO_ANSWER]


def test_follow_up_that_did_work_gets_words(listener, model, thanked):
    model.script = steps(run("touch made"), "NO_REPLY")
    listener.tick()
    assert listener.answers(thanked[0])[-1] == wording.NO_ANSWER


def test_app_that_cannot_react_answers_in_words(listener, slack, thanked):
    slack.scopes -= {"reactions:write"}
    listener.tick()
    assert listener.answers(thanked[0])[-1] == wording.NO_ANSWER


def test_words_before_the_code_word_are_posted_without_it(listener, model, thanked):
    model.script = steps("You are welcome.\n`NO_REPLY`")
    listener.tick()
    assert listener.answers(thanked[0])[-1] == "You are welcome."


@pytest.mark.parametrize(
    ("answer", "posted"),
    [
        ("NO_REPLY\n\nAll is well.", "All is well."),
        ("All is well. NO_REPLY", "All is well."),
        ("All is well! **NO_REPLY**\n", "All is well!"),
        ("The sender is set to `NO_REPLY`.", "The sender is set to `NO_REPLY`."),
        ("```\nNO_REPLY\n```", wording.NO_ANSWER),
        ("NO_REPLY_ADDRESS is unset.", "NO_REPLY_ADDRESS is unset."),
    ],
)
def test_code_word_is_dropped_only_where_it_stands_alone(answer, posted):
    assert wordless.in_words(answer) == posted


def test_notice_of_a_failed_mcp_server_does_not_stand_as_the_answer(listener, model):
    listener.env["AGENT_MCP_SERVERS"] = '{"broken": {"command": "false"}}'
    model.script = steps("NO_REPLY")
    ts = listener.ask()
    listener.tick()
    assert listener.answers(ts)[1:] == [wording.NO_ANSWER]
