"""What the agent is told of requests that nobody typed: scheduled runs and reactions."""

import pytest

from slack_listener.memory.wording import NOT_IN_THIS_TURN
from slack_listener.notes import wording
from slack_listener.simulator import Call, steps
from slack_listener.slack.message import Message
from slack_listener.threads.request import Decision, Origin, Reason, Request, Scheduled


def run_schedule(listener, scheduled, **settings):
    ts = listener.say("the opening post", user=listener.slack.bot_user_id)
    message = Message(listener.channel, ts, ts, "the opening post", user=listener.requester)
    decision = Decision(Reason.SCHEDULE)
    listener.ledger.claim(
        Request(ts, Origin.SCHEDULE, message, decision, float(ts), scheduled=scheduled)
    )
    listener.tick(**settings)
    return ts


@pytest.mark.parametrize("thread_context", [True, False])
def test_recurring_run_has_its_task_and_the_channel_since_the_last(listener, model, thread_context):
    since = float(listener.say("summarised already"))
    listener.say("db-2 is down")
    scheduled = Scheduled(4, "summarise <this> channel", is_recurring=True, since=since)
    run_schedule(listener, scheduled, SLACK_INCLUDE_THREAD_CONTEXT=str(thread_context))
    told = model.prompts[0].last_user
    assert 'Scheduled run of schedule 4, set by "requester"' in told
    assert told.endswith("NO_REPLY. The task:\nsummarise <this> channel")
    assert ("db-2 is down" in told) == thread_context
    assert "summarised already" not in told and "the opening post" not in told


def test_scheduled_run_follows_its_links_and_cannot_write_the_memory(listener, slack, model):
    other = slack.add_channel("incidents")
    link = slack.permalink(other, listener.say("db-2 is down", channel=other))
    model.script = steps(Call("memory", action="remember", text="a fact"), "Done.")
    run_schedule(listener, Scheduled(1, f"check {link}.", is_recurring=False))
    assert "db-2 is down" in model.prompts[0].last_user
    assert NOT_IN_THIS_TURN in model.prompts[1].results[0]


def test_reaction_quotes_its_message_as_the_authors_with_the_later_replies(listener, slack, model):
    listener.env["SLACK_TRIGGER_REACTIONS"] = "mag"
    author, other = slack.add_user("author"), slack.add_channel("incidents")
    link = slack.permalink(other, listener.say("from elsewhere", channel=other))
    ts = listener.say(f"db-2 is down <{link}>", user=author, files=[slack.add_file("log", b"x")])
    listener.reply(ts, "db-3 too", user=author)
    slack.react(listener.channel, ts, listener.requester, "mag")
    listener.tick()
    context, _, asked = model.prompts[0].last_user.rpartition("</slack_context>")
    assert '"from": "author"' in context.partition(wording.REACTED_TO)[2]
    assert context.count("db-2 is down") == context.count("db-3 too") == 1
    assert 'from "author", not from the asker' in context
    assert wording.LINK_NOT_ASKERS in context and "from elsewhere" not in context
    assert 'Request from "requester"' in asked and ":mag:" in asked
