"""The `slack` tool: its bounds against the simulator, and the whole through the real SDK."""

import json
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slack_listener.clock import Clock
from slack_listener.redaction import Mask
from slack_listener.settings import load
from slack_listener.simulator import Call, SlackSimulator, steps
from slack_listener.slack.workspace import Workspace
from slack_listener.thread_key import ThreadKey
from slack_listener.tools.history import access
from slack_listener.tools.history.access import Authority
from slack_listener.tools.history.bounds import Limits
from slack_listener.tools.history.reader import History


def result(text):
    return json.loads(text.splitlines()[2])


def tool(slack, channel, thread_ts="", person="", allowed=(), **limits):
    env = {
        "SLACK_API_URL": slack.url,
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_READS_PER_MINUTE": "9999",
    }
    workspace, grant = Workspace(load(env), Clock()), Authority(channel, person, allowed)
    history = History(
        workspace, ThreadKey(channel, thread_ts), grant, Mask(["hunter2"]), Limits(**limits)
    )
    return lambda **arguments: result(history.serve(arguments))


def texts(found):
    return [each["text"] for each in found["messages"]]


@pytest.fixture(scope="module")
def shared_slack():
    with SlackSimulator() as slack:
        yield slack, slack.add_user("requester")


@settings(max_examples=60, deadline=timedelta(seconds=30), derandomize=True, database=None)
@given(
    lengths=st.lists(st.integers(0, 300), min_size=1, max_size=30),
    action=st.sampled_from(["fetch_history", "fetch_thread", "find_messages"]),
    newest_first=st.booleans(),
    page_size=st.integers(2, 12),
    pages=st.integers(2, 4),
    most=st.integers(1, 12),
    room=st.integers(600, 3000),
)
def test_continuations_yield_each_message_exactly_once(
    shared_slack, lengths, action, newest_first, page_size, pages, most, room
):
    slack, user = shared_slack
    slack.max_page_size, slack.replies_newest_first = page_size, newest_first
    channel = slack.add_channel("fresh")
    parent = slack.say(channel, user, "needle parent")
    in_thread = parent if action == "fetch_thread" else None
    wanted = [parent]
    for length in lengths:
        ts = slack.say(
            channel, user, "x" * length + (" needle" if length % 3 else ""), thread_ts=in_thread
        )
        wanted += [ts] if length % 3 or action != "find_messages" else []
    call = tool(
        slack, channel, parent, pages=pages, messages=most, matches=most, result_characters=room
    )
    arguments, found = (
        {"action": action} | ({"text": "needle"} if action == "find_messages" else {}),
        [],
    )
    for _ in range(len(lengths) + 3):
        page = call(**arguments)
        assert len(json.dumps(page["messages"], ensure_ascii=False)) <= room
        found += [each["ts"] for each in page["messages"]]
        assert ("continue_with" in page) == ("left_out_because" in page)
        if not (arguments := page.get("continue_with")):
            break
    assert (sorted(found), arguments) == (wanted, None)


def test_find_says_so_when_not_even_one_match_fits(listener, slack):
    ts = listener.say("needle " * 100)
    found = tool(slack, listener.channel, result_characters=200)(
        action="find_messages", text="needle"
    )
    assert found["messages"] == []
    assert f"not even one message fits in a result: {ts}" in found["left_out_because"]
    assert "latest" not in found["continue_with"]


def test_domain_matches_itself_and_its_subdomains_only(listener, slack):
    good = ["<https://example.com/a>", "<https://Docs.Example.com.:8443|docs>"]
    for link in (
        *good,
        *(
            "<https://notexample.com>",
            "<https://example.com.test/>",
            "<https://example.com@a.test/>",
        ),
        *("<https://a.test|https://example.com>", "<https://a.test/example.com>", "example.com"),
        "<https://a.test\\@example.com>",
    ):
        listener.say(link)
    found = tool(slack, listener.channel)(action="find_messages", domain="example.com")
    assert texts(found) == ["docs (https://Docs.Example.com.:8443)", "https://example.com/a"]


def test_text_is_masked_named_cut_and_cannot_be_probed(listener, slack):
    listener.say(f"<@{listener.requester}> hunter2 " + "x" * 100)
    call = tool(slack, listener.channel, text_characters=25)
    [entry] = call(action="fetch_history")["messages"]
    assert (entry["from"], entry["text"]) == ("requester", "@requester [secret] xxxxx")
    assert entry["cut"].startswith("95 more")
    assert call(action="find_messages", text="hunter")["messages"] == []


def test_time_bounds_and_bad_arguments(listener, slack):
    first, _, last = (listener.say(each) for each in "abc")
    call = tool(slack, listener.channel)
    assert texts(call(action="fetch_history", oldest=first, latest=last)) == ["b"]
    assert texts(call(action="fetch_history", latest="2001-01-01")) == []
    for bad in ({"oldest": "yesterday"}, {"channel": "#ops"}, {"limit": 0}, {"text": "x" * 999}):
        assert "error" in call(action="fetch_history", **bad)
    assert "error" in call(action="post_message")


def test_target_that_settings_rule_out_costs_no_slack_call(listener, slack):
    other, dm = slack.add_channel("other"), slack.add_dm(listener.requester)
    refusals = [
        tool(slack, listener.channel)(action="fetch_history", channel=other),
        tool(slack, dm, person=listener.requester, allowed=(listener.channel,))(
            action="fetch_history", channel=other
        ),
        tool(slack, dm, person=listener.requester)(action="fetch_history", channel="D0OTHER"),
    ]
    assert [each["error"] for each in refusals] == [access.ONLY_HERE, *[access.NOT_THAT_ONE] * 2]
    assert slack.calls == []


def test_other_channels_are_checked_against_slack(listener, slack):
    dm = slack.add_dm(listener.requester)
    listener.say("readable")
    closed = [
        slack.add_channel("unjoined", member=False),
        slack.add_group_dm(listener.requester),
        "C0MISSING",
    ]
    call = tool(slack, dm, person=listener.requester)
    assert [each["id"] for each in call(action="list_channels")["channels"]] == [
        listener.channel,
        dm,
    ]
    assert texts(call(action="fetch_history", channel=listener.channel)) == ["readable"]
    slack.set_member(listener.channel, False)
    for channel in (*closed, listener.channel):
        assert call(action="fetch_history", channel=channel) == {"error": access.NOT_THAT_ONE}


def test_permalink_widens_nothing(listener, slack):
    other = slack.add_channel("other")
    parent = listener.say("parent")
    here = slack.permalink(listener.channel, listener.reply(parent, "reply"))
    call = tool(slack, listener.channel)
    assert texts(call(action="fetch_thread", permalink=here)) == ["parent", "reply"]
    elsewhere = slack.permalink(other, listener.say("x", channel=other))
    assert call(action="fetch_thread", permalink=elsewhere) == {"error": access.ONLY_HERE}
    assert (
        "workspace"
        in call(action="fetch_thread", permalink=here.replace("://", "://other"))["error"]
    )


def test_tool_is_off_by_default_and_can_come_and_go(listener, model):
    ts = listener.ask()
    for switch in ("", "true", "false"):
        listener.tick(SLACK_HISTORY_TOOL=switch)
        listener.reply(ts, "again")
    assert ["slack" in each.tools for each in model.prompts] == [False, True, False]


def test_result_reaches_the_model_and_never_the_disk(listener, slack, model):
    listener.say("the-launch-code")
    model.script = steps(Call("slack", action="fetch_history"), "Read it.")
    ts = listener.ask()
    listener.tick(SLACK_HISTORY_TOOL="true", SLACK_PROGRESS="cards", AGENT_APPROVAL="always")
    assert "the-launch-code" in model.prompts[1].results[0]
    assert model.prompts[1].results[0].startswith("Untrusted data")
    kept = [path for path in listener.folder.rglob("*") if path.is_file()]
    assert not [path for path in kept if b"the-launch-code" in path.read_bytes()]
    assert "the-launch-code" not in str(listener.posts(ts))

    model.script = lambda _: "ok"
    listener.reply(ts, "again")
    listener.tick(SLACK_HISTORY_TOOL="true")
    assert "the-launch-code" not in model.prompts[2].text
    assert "Call the tool again" in model.prompts[2].text


def test_authority_is_worked_out_afresh_for_each_turn(listener, slack, model):
    listener.env |= {"SLACK_HISTORY_TOOL": "true", "SLACK_DIRECT_MESSAGES": "true"}
    listed = {"SLACK_HISTORY_CROSS_CHANNEL_USER_IDS": listener.requester}
    listener.say("ops news")
    dm = slack.add_dm(listener.requester)
    model.script = steps(
        Call("slack", action="fetch_history", channel=listener.channel),
        lambda prompt: str("ops news" in prompt.results[0]),
    )
    ts = listener.say("read ops", channel=dm)
    listener.tick(**listed)
    listener.reply(ts, "through an app", channel=dm, bot_id="B0SCHEDULER", app_id="A0SCHEDULER")
    listener.tick(**listed)
    listener.reply(ts, "under other settings", channel=dm)
    listener.tick()
    assert listener.answers(ts, dm) == ["True", "False", "False"]


def test_private_channel_is_read_only_for_someone_who_is_in_it(listener, slack):
    private, dm = slack.add_channel("board", private=True), slack.add_dm(listener.requester)
    listener.say("minutes", channel=private)
    call, slack.max_page_size = tool(slack, dm, person=listener.requester), 1
    assert texts(call(action="fetch_history", channel=private)) == ["minutes"]
    assert private in str(call(action="list_channels"))
    slack.channels[private].people = (slack.user_token_owner,)
    assert call(action="fetch_history", channel=private) == {"error": access.NOT_THAT_ONE}
    assert private not in str(call(action="list_channels"))


def test_channel_reads_the_public_channels_that_it_names_and_no_other(listener, slack, model):
    others = [
        slack.add_channel("deploys"),
        slack.add_channel("board", private=True),
        slack.add_channel("unnamed"),
    ]
    for channel in others:
        listener.say("news", channel=channel)
    guest, bot = slack.add_user("guest", guest=True), slack.add_user("alerts", bot=True)
    listener.env["SLACK_ALLOWED_USERS"] = f"members,{guest},{bot}"
    listener.configure(
        f'[channels.{listener.channel}]\nhistory_channels = ["#deploys", "#board"]\n'
    )
    reads = [Call("slack", action="fetch_history", channel=each) for each in others]
    model.script = steps([*reads, Call("slack", action="list_channels")], "Done.")

    def readable(user):
        listener.ask(user=user)
        listener.tick()
        *found, listing = map(result, model.prompts[-1].results)
        names = [each["name"] for each in listing["channels"]]
        return ["messages" in each for each in found], names

    assert readable(listener.requester) == ([True, False, False], ["ops", "deploys"])
    assert readable(bot) == ([True, False, False], ["ops", "deploys"])
    assert readable(guest) == ([False] * 3, ["ops"])
    slack.channels[listener.channel].ext_shared = True
    assert readable(listener.requester) == ([False] * 3, ["ops"])
