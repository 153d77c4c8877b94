"""Where the tool is offered, when it asks, and what `doctor` says of it."""

from types import SimpleNamespace

import pytest

from slack_listener.findings import as_lines
from slack_listener.settings import load
from slack_listener.simulator import Call
from slack_listener.tools.pull_request.tool import PULL_REQUEST
from tests.support.pull_requests import commit, in_checkout, propose


def check(listener, **changes):
    setup = SimpleNamespace(settings=load(listener.env | changes))
    return "\n".join(as_lines(PULL_REQUEST.check(setup)))


def test_channel_can_turn_it_off(thread, listener, model, slack):
    quiet = slack.add_channel("quiet")
    listener.configure(f"[channels.{quiet}]\npull_requests = false\n")
    for channel in (listener.channel, quiet):
        listener.ask(channel=channel)
        listener.tick(SLACK_CHANNEL_IDS=f"{listener.channel},{quiet}")
    assert ["pull_request" in each.tools for each in model.prompts] == [True, False]


def test_it_needs_a_repository(listener, shop):
    assert PULL_REQUEST.is_offered(load(listener.env), None)
    assert not PULL_REQUEST.is_offered(load(listener.env | {"AGENT_REPOSITORY": ""}), None)


@pytest.mark.xdist_group("runner")
def test_it_works_on_an_agent_server(thread, listener, shop, github, runner):
    listener.env |= runner.as_backend | {"AGENT_SECRETS": "GITHUB_TOKEN"}  # The server clones.
    identity = in_checkout("git config user.name A && git config user.email a@example.org")

    def proposal(prompt):
        return Call(prompt.tool("pull_request"), title="Fix it", body="Why.")

    thread.begin(identity, commit("first"), proposal)
    listener.tick()
    assert [each["title"] for each in github.pulls] == ["Fix it"]
    assert shop.git("diff", "--name-only", "main", thread.branch) == "first"


@pytest.mark.parametrize(
    "strict", [{"AGENT_APPROVAL": "always"}, {"AGENT_ALWAYS_ASK": "pull_request"}]
)
def test_it_asks_when_told_to_and_not_under_risky(thread, listener, github, strict):
    alarming = propose("Stop running DROP TABLE", "git push --force", security_risk="HIGH")
    thread.turn(commit("first"), alarming, AGENT_APPROVAL="risky")
    thread.begin(propose("Second"))
    listener.tick(**strict)
    assert listener.record(thread.ts).approval
    assert github.pulls[0]["title"] == "Stop running DROP TABLE"
    listener.reply(thread.ts, "!approve")
    listener.tick(**strict)
    assert [each["title"] for each in github.pulls] == ["Second"]


def test_doctor_tries_the_push_and_the_api_and_writes_nothing(listener, shop, github):
    shop.git("branch", "slack/doctor", "main")
    before = shop.refs
    assert check(listener).startswith("ok ")
    assert check(listener, AGENT_PULL_REQUESTS="false") == ""
    assert check(listener, AGENT_BACKEND="server").startswith("ok ")
    assert "cannot push" in check(listener, GITHUB_TOKEN="expired-token")
    github.hooks.append(lambda phase, call, _: "403" if call == "pulls.list" else None)
    assert check(listener).startswith("FAIL")
    github.may_push = False
    assert "Write access not granted" in check(listener)
    assert shop.refs == before


def test_idle_tick_loads_nothing_for_it(listener, shop):
    imported = listener.command(PYTHONPROFILEIMPORTTIME="1").stderr
    assert "commands.diff" in imported
    assert "pull_request" not in imported
