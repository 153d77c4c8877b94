import json
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from slack_listener.simulator import steps
from slack_listener.simulator.records import Caller
from tests.support.listener import run


@pytest.fixture
def used(monkeypatch):
    """Every scope that a call to the simulator needed, by kind of token."""
    scopes, require = {}, Caller.require

    def note(caller, scope):
        scopes.setdefault(caller.kind, set()).add(scope)
        require(caller, scope)

    monkeypatch.setattr(Caller, "require", note)
    return scopes


def install(cli, slack, *options):
    """Give the simulated app only the manifest's scopes. Until then it has no token."""
    app = cli("manifest", "--json", *options, SLACK_BOT_TOKEN="").json
    scopes = app["oauth_config"]["scopes"]
    slack.scopes, slack.user_scopes = set(scopes["bot"]), set(scopes.get("user", ()))
    return {kind: set(each) for kind, each in scopes.items()}


@pytest.mark.parametrize("everything", [False, True])
def test_scopes_are_enough_and_each_is_used(cli, listener, slack, model, used, everything):
    channels = [listener.channel]
    if everything:
        listener.env |= {
            "SLACK_CHANNEL_IDS": "#secret",
            "SLACK_DIRECT_MESSAGES": "true",
            "SLACK_REPLY_MODE": "thread+reaction",
            "SLACK_PROGRESS": "cards",
        }
        channels += [slack.add_channel("secret", private=True), slack.add_dm(listener.requester)]
        channels.append(slack.add_group_dm(listener.requester, slack.add_user("colleague")))
    granted = install(cli, slack, *(["--private"] if everything else []))
    command = run("mkdir -p outbox && cp ../attachments/* outbox", risk="HIGH")
    model.script = steps(lambda prompt: command if "a.txt" in prompt.text else "Done.", "Done.")

    asked = listener.ask(files=[slack.add_file("a.txt", b"content")])
    others = {channel: listener.ask(channel=channel) for channel in channels[1:]}
    problems = listener.tick()
    question = listener.record(asked).turn.approval.ts
    slack.react(listener.channel, question, listener.requester, "white_check_mark")
    problems += listener.tick()
    for _ in range(2):  # The second is past the hourly limit, and is only marked.
        listener.ask()
    problems += listener.tick(SLACK_REQUESTS_PER_HOUR="1")

    assert problems == []
    assert [each.content for each in slack.uploads] == [b"content"]
    assert all(listener.answers(ts, channel) == ["Done."] for channel, ts in others.items())
    assert used == granted


def test_search_needs_only_its_scopes(cli, listener, slack, used):
    listener.env |= {"SLACK_CHANNEL_SCOPE": "all-accessible", "SLACK_USER_TOKEN": slack.user_token}
    granted = install(cli, slack)
    elsewhere = slack.add_channel("elsewhere", member=False)
    asked = listener.ask(channel=elsewhere)
    listener.tick()
    assert listener.record(asked, elsewhere).outcomes
    assert used["user"] == granted["user"]
    assert used["bot"] <= granted["bot"]


def test_silent_listener_gets_no_scope_that_writes(cli, listener, slack, used):
    listener.env |= {"SLACK_REPLY_MODE": "none", "SLACK_FILE_LIMIT_MB": "0"}
    granted = install(cli, slack)
    asked = listener.ask()
    assert listener.tick() == []
    assert listener.record(asked).outcomes[0].result == "answered"
    assert used == granted == {"bot": {"channels:history", "channels:read", "users:read"}}


def test_one_channels_setting_is_enough_to_need_a_scope(cli, listener):
    listener.env["SLACK_REPLY_MODE"] = "none"
    assert "reactions:write" not in cli("manifest").out
    listener.configure('[channels.ops]\nreply_mode = "thread+reaction"')
    assert "reactions:write" in cli("manifest").out


def test_link_carries_the_manifest_and_socket_mode_has_its_events(cli):
    arguments = ("manifest", "--socket-mode", "--name", "triage & co")
    link = cli(*arguments, SLACK_BOT_TOKEN="").out.splitlines()[-1]
    app = json.loads(parse_qs(urlsplit(link).query)["manifest_json"][0])
    assert app == cli(*arguments, "--json").json
    assert app["settings"]["event_subscriptions"]["bot_events"] == [
        "message.channels",
        "reaction_added",
    ]
    assert app["settings"]["interactivity"]["is_enabled"]


def test_direct_messages_bring_their_events(cli):
    app = cli("manifest", "--socket-mode", "--json", SLACK_DIRECT_MESSAGES="true").json
    events = app["settings"]["event_subscriptions"]["bot_events"]
    assert {"message.im", "message.mpim"} <= set(events)


@pytest.mark.parametrize("reads_groups", [False, True])
def test_doctor_only_warns_of_missing_scopes_for_groups(cli, listener, slack, reads_groups):
    slack.add_group_dm(listener.requester, slack.add_user("colleague"))
    slack.scopes -= set() if reads_groups else {"mpim:read", "mpim:history"}
    found = cli("doctor", SLACK_DIRECT_MESSAGES="true").out
    assert ("mpim:history" in found) != reads_groups
    assert not re.search(r"(?im)^\W*fail\W+(scopes|channels)", found)
    assert re.search(r"(?im)^\W*(ok|warn\w*)\W+scopes", found)


def test_user_groups_need_a_scope_that_doctor_asks_for(cli, listener, slack):
    assert "usergroups:read" not in install(cli, slack)["bot"]
    listener.env["SLACK_APPROVERS"] = slack.add_user_group(listener.requester)
    assert "usergroups:read" in listener.command("doctor").stdout
    assert "usergroups:read" in install(cli, slack)["bot"]
