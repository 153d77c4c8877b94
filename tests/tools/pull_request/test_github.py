"""A thread has one pull request, whatever happens on the way."""

from contextlib import closing

import pytest

from slack_listener.audit.entry import Kind
from slack_listener.errors import SetupError
from slack_listener.simulator import HttpResponse
from slack_listener.simulator.loopback import LoopbackServer
from slack_listener.tools.pull_request.github import GitHub
from tests.support.pull_requests import commit, in_checkout, propose


def fail_once(github, phase, call, fault):
    faults = [fault]
    github.hooks.append(
        lambda *seen: faults.pop() if faults and seen[:2] == (phase, call) else None
    )
    return faults


def test_follow_up_updates_the_one_draft_which_credits_the_requester(thread, shop, github, slack):
    main = shop.refs["main"]
    told = thread.turn(commit("first"), propose())
    [pull] = github.pulls
    assert f"Opened a pull request: {pull['html_url']}" in told
    assert (pull["draft"], pull["base"]["ref"], pull["title"]) == (True, "main", "Fix it")
    credit = pull["body"].removesuffix("\n\nWhy.")
    assert credit.startswith("Requested by requester in [Slack](https://")
    assert thread.ts.replace(".", "") in credit

    told = thread.turn(commit("second"), propose("Fix both", "More."), user=slack.add_user("other"))
    assert f"Updated the pull request: {pull['html_url']}" in told
    assert [(each["title"], each["body"]) for each in github.pulls] == [
        ("Fix both", f"{credit}\n\nMore.")
    ]
    assert shop.git("log", "--format=%s", thread.branch).split() == ["second", "first", "Begin"]
    assert shop.refs["main"] == main
    assert github.token not in thread.listener.model.prompts[-1].text + thread.listener.log


@pytest.mark.parametrize(
    ("phase", "call", "fault"),
    [
        ("after", "pulls.create", "drop"),
        ("before", "pulls.create", "502"),
        ("before", "pulls.list", "drop"),
        ("after", "push", "drop"),
        ("before", "push", "503"),
    ],
)
def test_lost_call_or_response_leaves_one_pull_request(thread, github, phase, call, fault):
    unspent = fail_once(github, phase, call, fault)
    assert "Opened a pull request" in thread.turn(commit("first"), propose())
    assert (len(github.pulls), unspent) == (1, [])


def test_earlier_try_that_arrives_late_leaves_one_pull_request(thread, github):
    late = ["A dead tick's"]

    def arrive(phase, call, _):
        if (phase, call) == ("before", "pulls.create") and late:
            with closing(GitHub(github.env["GITHUB_API_URL"], github.token, lambda: None)) as api:
                api.open_pull("acme/shop", thread.branch, "main", late.pop(), "")

    github.hooks.append(arrive)
    assert thread.turn(commit("first"), propose()).endswith("/pull/1")
    assert (len(github.pulls), late) == (1, [])


def test_pull_request_that_is_closed_during_the_push_is_not_called_updated(thread, github):
    thread.turn(commit("first"), propose())
    [pull] = github.pulls
    github.hooks.append(lambda _, call, __: pull.update(state="closed") if call == "push" else None)
    assert "Someone closed" in thread.turn(commit("second"), propose("Second"))
    assert [each["title"] for each in github.pulls] == ["Fix it"]


def test_refusal_is_passed_on_with_what_was_done_and_a_repeat_finishes(thread, github):
    fail_once(github, "before", "pulls.create", "403")
    told = thread.turn(commit("first"), propose())
    assert told.startswith("Pushed ")
    assert "But then it failed. GitHub answered 403" in told
    assert "GITHUB_TOKEN must be allowed" in told
    assert "already has your commits" in thread.turn(propose())
    assert len(github.pulls) == 1


def test_repository_without_drafts_gets_an_ordinary_pull_request(thread, github):
    github.has_drafts = False
    thread.turn(commit("first"), propose())
    assert [each["draft"] for each in github.pulls] == [False]


def test_closed_pull_request_stays_closed_until_a_person_reopens_it(thread, shop, github):
    thread.turn(commit("first"), propose())
    github.pulls[0]["state"], before = "closed", shop.refs
    assert "Someone closed" in thread.turn(commit("second"), propose())
    assert (shop.refs, [each["state"] for each in github.pulls]) == (before, ["closed"])
    github.pulls[0]["state"] = "open"
    assert "Updated the pull request" in thread.turn(propose())


def test_work_after_a_merge_gets_a_new_pull_request_with_only_that_work(thread, shop, github):
    thread.turn(commit("first"), propose())
    github.squash_and_merge(github.pulls[0])
    assert "you have no commit since" in thread.turn(propose())
    assert "git merge origin/main" in thread.turn(commit("second"), propose())
    assert len(github.pulls) == 1
    assert "/pull/2" in thread.turn(in_checkout("git fetch && git merge origin/main"), propose())
    assert shop.git("diff", "--name-only", f"main...{thread.branch}") == "second"


def test_title_and_body_ping_nobody_and_hold_no_secret(thread, github):
    thread.turn(commit("first"), propose(f"@all\n$(id) {github.token}", f"@all {github.token}"))
    [pull] = github.pulls
    assert pull["title"] == "@\u2060all $(id) [secret]"
    assert pull["body"].endswith("\n\n@\u2060all [secret]")


def test_each_of_several_repositories_has_its_own(thread, shop, github):
    blog = github.add_repository("acme/blog", {"README": "A blog.\n"})
    blog.git("branch", "next", "main")
    thread.listener.env["AGENT_REPOSITORY"] = f"{shop.address},{blog.address}#next"
    edits = commit("a", folder="shop"), commit("b", folder="blog")
    assert "must be one of: shop, blog" in thread.turn(*edits, propose())
    thread.turn(propose(repository="blog"), propose(repository="shop"))
    assert [(each["head"]["repo"]["full_name"], each["base"]["ref"]) for each in github.pulls] == [
        ("acme/blog", "next"),
        ("acme/shop", "main"),
    ]
    assert blog.git("diff", "--name-only", "next", thread.branch) == "b"


def test_token_does_not_follow_a_redirect_to_another_host(github):
    moved = HttpResponse(301, headers={"Location": f"{github.url}/api/v3/repos/acme/shop"})
    server = LoopbackServer(lambda request: moved)
    server.start()
    try:
        api = GitHub(server.origin, "token-for-the-first-host", lambda: None)
        with closing(api), pytest.raises(SetupError, match="another host"):
            api.project("acme/shop")
    finally:
        server.stop()
    assert github.credentials_seen == set()


def test_two_branches_of_one_repository_each_have_their_own(thread, shop, github):
    shop.git("branch", "next", "main")
    thread.listener.env["AGENT_REPOSITORY"] = f"{shop.address},{shop.address}#next"
    edits = commit("a", folder="shop"), commit("b", folder="shop-2")
    thread.turn(*edits, propose(repository="shop"), propose(repository="shop-2"))
    branches = [(each["base"]["ref"], each["head"]["ref"]) for each in github.pulls]
    assert [shop.git("diff", "--name-only", *each) for each in branches] == ["a", "b"]


def test_each_push_and_change_to_the_pull_request_is_recorded_once(thread, shop, github, slack):
    requester = slack.add_user("author")
    thread.turn(commit("first"), propose(), propose(), user=requester)
    first = shop.refs[thread.branch]
    thread.turn(commit("second"), propose("Fix both"), user=requester)
    entries = [*thread.listener.ledger.audit.read()]
    own = [each for each in entries if each.kind in (Kind.PUSH, Kind.PULL_REQUEST)]
    link, where = github.pulls[0]["html_url"], f"to {thread.branch} of {shop.address}"
    assert [each.detail for each in own] == [
        f"pushed {first} {where}",
        f"opened {link}: Fix it",
        f"pushed {shop.refs[thread.branch]} {where}",
        f"updated {link}: Fix both",
    ]
    assert {(each.user, each.thread_ts) for each in own} == {(requester, thread.ts)}
