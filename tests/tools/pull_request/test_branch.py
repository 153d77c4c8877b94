"""What is pushed, where to, and what never is."""

import threading
from pathlib import Path

import pytest

from slack_listener.agent.checkout.git import Git
from slack_listener.agent.checkout.repositories import CheckoutFailed, Repository
from slack_listener.settings import load
from slack_listener.simulator import GitHubSimulator
from slack_listener.threads import wording
from slack_listener.tools.pull_request.branch import HOLDS_SECRET, Branch
from slack_listener.tools.pull_request.proposal import LEFT_OUT, NO_COMMITS
from tests.support.pull_requests import commit, in_checkout, propose
from tests.support.services import wait_until

SECRET = "pass/word-0451"
GIVEN = {"AGENT_SECRETS": "DB_KEY", "DB_KEY": SECRET}


def pushes_of(thread):
    """The command lines of the running processes that name the thread's branch."""
    lines = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            lines.append(file.read_bytes())
        except OSError:
            continue
    return [each for each in lines if f"refs/heads/{thread.branch}".encode() in each]


def test_only_the_threads_branch_is_written_whatever_the_checkout_says(thread, shop, listener):
    (listener.folder / "home/.gitconfig").write_text("[push]\nfollowTags = true\n")
    before = shop.refs
    meddle = "git tag -am v9 v9 && git branch other && git config remote.origin.mirror true"
    thread.turn(commit("first"), in_checkout(meddle), propose())
    assert shop.refs == before | {thread.branch: shop.refs[thread.branch]}


def test_agent_is_told_of_what_it_has_not_committed(thread, github):
    assert NO_COMMITS in thread.turn(in_checkout("touch first"), propose())
    assert github.pulls == []
    assert LEFT_OUT in thread.turn(commit("first"), in_checkout("touch second"), propose())


def test_someone_elses_commit_is_kept_and_the_advice_takes_it_in(thread, shop):
    thread.turn(commit("first"), propose())
    theirs = shop.commit({"review": "Better.\n"}, "Review", thread.branch)
    assert "It has later ones too" in thread.turn(propose())
    told = thread.turn(commit("second"), propose())
    assert "never overwritten" in told
    assert shop.refs[thread.branch] == theirs
    assert "Updated" in thread.turn(in_checkout(told.split("`")[1]), propose())
    files = shop.git("ls-tree", "--name-only", thread.branch).split()
    assert files == ["README", "first", "review", "second"]


def test_commit_that_arrives_during_the_call_is_kept_too(thread, shop, github):
    thread.turn(commit("first"), propose())
    theirs = []

    def interfere(phase, call, _):
        if (phase, call) == ("before", "push"):
            theirs.append(shop.commit({"review": "Better.\n"}, "Review", thread.branch))

    github.hooks.append(interfere)
    assert "Not done" in thread.turn(commit("second"), propose())
    assert [shop.refs[thread.branch]] == theirs


@pytest.mark.parametrize(
    "leak",
    [
        'echo "$DB_KEY" > a && git add a && git commit -m a && git rm a && git commit -m b',
        'printf "\\0%s" "$DB_KEY" > a && git add a && git commit -m a',
        'git commit --allow-empty -m "$DB_KEY"',
        'git commit --allow-empty -m a --author "$DB_KEY <a@example.org>"',
        'mkdir -p "$DB_KEY" && touch "$DB_KEY/a" && git add -A && git commit -m a',
    ],
    ids=["history", "binary", "message", "author", "path"],
)
def test_known_secret_is_not_pushed(thread, shop, github, leak):
    before = shop.refs
    assert HOLDS_SECRET in thread.turn(in_checkout(leak), commit("later"), propose(), **GIVEN)
    assert (shop.refs, github.pulls) == (before, [])


def test_commits_that_are_too_large_to_search_are_not_pushed(thread, shop, monkeypatch):
    monkeypatch.setattr("slack_listener.tools.pull_request.branch.UNPACKED_BYTES", 1_000_000)
    large = in_checkout("head -c 2000000 /dev/zero > a && git add a && git commit -m a")
    assert "more than 1 MB" in thread.turn(large, propose())
    assert list(shop.refs) == ["main"]


def test_secret_that_the_base_branch_already_shows_blocks_nothing(thread):
    edit = in_checkout("echo More. >> README && git commit -am More")
    assert "Opened" in thread.turn(edit, propose(), **GIVEN | {"DB_KEY": "postgres"})


def test_file_that_points_to_another_repository_is_no_bundle(listener, shop, github, tmp_path):
    other = github.add_repository("acme/private", {"plans": "Ours.\n"})
    (scratch := tmp_path / "scratch").mkdir()
    pointer = f"gitdir: {other.path}\n".encode()
    with Git(load(listener.env)) as git, pytest.raises(CheckoutFailed, match="bundle"):
        Branch(git, Repository(shop.address), "slack/x", pointer, scratch)


def test_elsewhere_it_pushes_passes_on_the_link_and_keeps_the_token(thread, github, tmp_path):
    with GitHubSimulator(tmp_path / "elsewhere") as host:
        host.token = ""
        there = host.add_repository("acme/shop", {"README": "A shop.\n"})
        hook = there.path / "hooks/post-receive"
        hook.write_text("#!/bin/sh\necho To review, visit:; echo '  https://example.org/new?a=1'\n")
        hook.chmod(0o755)
        told = thread.turn(commit("first"), propose(), AGENT_REPOSITORY=there.address)
        assert told.endswith("The host gave this link for it: https://example.org/new?a=1")
        assert thread.branch in there.refs

        host.token = "another"  # It now asks for a password.
        assert "Not done" in thread.turn(
            commit("second"), propose(), AGENT_REPOSITORY=there.address
        )
    assert (host.credentials_seen, host.pulls, github.pulls) == (set(), [], [])


def test_hosts_own_refusal_is_passed_on(thread, shop, github):
    hook = shop.path / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho Commits must be signed.; exit 1\n")
    hook.chmod(0o755)
    assert "Commits must be signed." in thread.turn(commit("first"), propose())
    assert github.pulls == []


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_push_ends_with_a_stop_and_with_the_tick(thread, listener, github, ending):
    held, released = threading.Event(), threading.Event()

    def hold(phase, call, _):
        if call == "push":
            held.set()
            released.wait(60)
            return "drop"
        return None

    github.hooks.append(hold)
    thread.begin(commit("first"), propose())
    tick = listener.spawn(SLACK_LISTEN_SECONDS="600")
    try:
        assert held.wait(90)
        assert pushes_of(thread)
        if ending == "stop":
            listener.reply(thread.ts, "!stop")
            assert listener.wait_for_answers(thread.ts) == [wording.STOPPED]
        else:
            tick.kill()
            wait_until(lambda: not pushes_of(thread), "git to end", 20)
        assert pushes_of(thread) == []
    finally:
        released.set()
    assert github.pulls == []
