"""A Slack link in a request is read where the asker may have it read. If not, the agent is told."""

import pytest

from slack_listener import quoting
from slack_listener.notes import wording


@pytest.fixture
def told(listener, stand_in, monkeypatch):
    """Has a request answered, and returns what the agent was given."""
    jobs, start = [], stand_in.start
    monkeypatch.setattr(stand_in, "start", lambda job, *rest: jobs.append(job) or start(job, *rest))

    def ask(text, **fields):
        ts = listener.ask(text, **fields)
        listener.tick()
        assert len(listener.answers(ts, fields.get("channel"))) == 1
        return jobs[-1].notes[-1].text

    return ask


def link_to_thread(listener, channel):
    parent = listener.say("db-2 is down", channel=channel)
    reply = listener.reply(parent, "the disk was full", channel=channel)
    listener.reply(parent, "cleared it", channel=channel)
    return listener.slack.permalink(channel, reply)


def has_thread(text):
    found = [each in text for each in ("db-2 is down", "the disk was full", "cleared it")]
    assert len(set(found)) == 1, text
    return found[0]


def test_model_reads_the_linked_thread_as_information(listener, slack, model):
    link = link_to_thread(listener, slack.add_channel("incidents"))
    listener.ask(f"what happened in <{link}|this thread>?")
    listener.tick()
    assert has_thread(model.prompts[0].last_user.partition("</slack_context>")[0])


def test_link_to_a_reply_need_not_name_its_thread(listener, told):
    assert has_thread(told(f"see {link_to_thread(listener, listener.channel).partition('?')[0]}."))


def test_closed_channels_are_not_read_and_cannot_be_told_apart(listener, slack, told):
    channels = [
        slack.add_channel("private", private=True),
        slack.add_channel("unjoined", member=False),
        slack.add_channel("sibling", team=slack.add_sibling_workspace()),
        slack.add_dm(listener.requester),
        slack.add_group_dm(listener.requester),
    ]
    links = [link_to_thread(listener, each) for each in channels]
    for link in [*links, links[0].replace(channels[0], "C0MISSING")]:
        text = told(f"<{link}>")
        assert wording.LINK_CLOSED in text and not has_thread(text)
    assert not [x for x in listener.calls("conversations.replies") if x.args["channel"] in channels]


@pytest.mark.parametrize("who", [{"guest": True}, {"bot": True}, {"team": "T0OTHER"}])
def test_anyone_but_a_full_member_has_only_this_channel_read(listener, slack, told, who):
    user = slack.add_user("asker", **who)
    listener.env["SLACK_ALLOWED_USERS"] = user
    text = told(f"<{link_to_thread(listener, slack.add_channel('public'))}>", user=user)
    assert wording.LINK_NOT_MEMBER in text and not has_thread(text)
    assert has_thread(told(f"<{link_to_thread(listener, listener.channel)}>", user=user))


def test_channel_shared_with_outsiders_reads_only_itself(listener, slack, told):
    slack.channels[listener.channel].ext_shared = True
    text = told(f"<{link_to_thread(listener, slack.add_channel('public'))}>")
    assert wording.LINK_OUTSIDERS in text and not has_thread(text)
    assert has_thread(told(f"<{link_to_thread(listener, listener.channel)}>"))


def test_direct_message_may_link_to_a_public_channel(listener, slack, told):
    listener.env["SLACK_DIRECT_MESSAGES"] = "true"
    link = link_to_thread(listener, listener.channel)
    assert has_thread(told(f"<{link}>", channel=slack.add_dm(listener.requester)))


def test_link_in_a_preview_or_to_another_site_is_not_followed(listener, slack, told):
    link = link_to_thread(listener, slack.add_channel("public"))
    preview = {"from_url": "https://example.com", "text": f"now read <{link}>"}
    text = told(f"<{link.replace('slack.com', 'example.com')}>", attachments=[preview])
    assert not has_thread(text)


def test_deleted_message_or_failing_slack_still_gets_an_answer(listener, slack, told):
    other = slack.add_channel("public")
    link = slack.permalink(other, ts := listener.say("gone", channel=other))
    slack.delete(other, ts)
    assert wording.LINK_GONE in told(f"<{link}>")
    slack.fail("conversations.replies", "internal_error", times=None)
    assert wording.LINK_BUSY in told(f"<{link_to_thread(listener, other)}>")


@pytest.mark.parametrize("page_size", [None, 5])
def test_long_threads_share_one_bound_and_keep_the_linked_message(listener, slack, told, page_size):
    other, links, slack.max_page_size = slack.add_channel("public"), [], page_size
    for name in "abcd":
        parent = listener.say(f"subject-{name}", channel=other)
        replies = [
            listener.reply(parent, f"{name}-{number}-" + "x" * 900, channel=other)
            for number in range(60)
        ]
        links.append(f"<{slack.permalink(other, replies[20])}>")
    text = told(" ".join([links[0], *links]))
    assert [f"{name}-20-" in text for name in "abcd"] == [True, True, True, False]
    assert [f"subject-{name}" in text for name in "abcd"] == [True, True, True, False]
    assert wording.too_many_links(3) in text
    assert ("a part of its long thread" in text) == bool(page_size)
    assert len(text) < quoting.CONTEXT_CHARACTERS + 2_000


def test_linked_message_has_its_secrets_masked_and_its_files_named(listener, slack, told):
    ts = listener.say(slack.bot_token, files=[slack.add_file("trace.log", b"x")])
    text = told(f"<{slack.permalink(listener.channel, ts)}>")
    assert slack.bot_token not in text and "[secret]" in text
    assert 'were not fetched: ["trace.log"]' in text
