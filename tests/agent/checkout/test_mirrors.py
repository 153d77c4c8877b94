"""Cloning and pruning, with real git, on this machine and on an agent-server."""

import os
import socket
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from slack_listener.agent.checkout import mirrors
from slack_listener.agent.checkout.git import Git
from slack_listener.agent.checkout.local import LocalCheckout
from slack_listener.agent.checkout.repositories import CheckoutFailed, Repository, repositories_of
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Conversation, Isolation, Job
from slack_listener.agent.server import files
from slack_listener.agent.server.api import Server
from slack_listener.agent.server.checkout import ServerCheckout
from slack_listener.agent.server.remote import Remote
from slack_listener.settings import load
from slack_listener.thread_key import ThreadKey
from tests.support.git import commit, git, make_origin
from tests.support.listener import ROOT

DAY = 86_400


@pytest.fixture
def origin(tmp_path):
    return make_origin(tmp_path / "origin", branch="first")


@pytest.fixture
def silent():
    """A git server that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield server, f"http://127.0.0.1:{server.getsockname()[1]}/repository"


@pytest.fixture
def server(runner):
    with closing(Server(runner.agent.url, runner.agent.key)) as connected:
        yield connected


def thread(base, ts="1.0", channel="C1"):
    return ThreadFolder(base, ThreadKey(channel, ts))


def job_for(address, base, ts="1.0", channel="C1", owner="owner", branch=""):
    conversation, repositories = (
        Conversation(owner, "", str(base)),
        (Repository(str(address), branch),),
    )
    return Job(ThreadKey(channel, ts), conversation, "", (), None, {}, {}, "", repositories)


def checkout_of(address, base, ts="1.0", branch=""):
    job = job_for(address, base, ts, branch=branch)
    return LocalCheckout(load({"SLACK_STATE_DIR": str(base)}), job, Isolation.DECLARED, print)


def clone_on(server, *arguments, **options):
    checkout = ServerCheckout(server, job_for(*arguments, **options), Isolation.DECLARED, print)
    checkout.make_ready(is_new_conversation=True)


def prune(base):
    with Git(load({"SLACK_STATE_DIR": str(base)})) as own:
        own.prune(DAY)


def clone(origin, base, ts="1.0", branch=""):
    checkout_of(origin, base, ts, branch).make_ready()
    return thread(base, ts).work / "repository"


def expect_hang_up(connection):
    connection.settimeout(60)
    with connection, suppress(ConnectionResetError):
        while connection.recv(65_536):
            pass


def make_old(top):
    for path in (top, *top.rglob("*")):
        os.utime(path, (time.time() - 2 * DAY,) * 2)


def test_threads_that_clone_at_once_share_one_cache_and_do_not_depend_on_it(origin, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        clones = list(pool.map(lambda number: clone(origin, tmp_path, f"{number % 3}.0"), range(4)))
    [cache] = (tmp_path / "repositories").iterdir()
    prune(tmp_path)
    assert git(cache / "git", "log", "--format=%s", "first") == "one"
    make_old(cache)
    prune(tmp_path)
    assert not cache.exists()
    assert [git(each, "log", "--format=%s") for each in clones] == ["one"] * 4
    assert git(clones[0], "remote", "get-url", "--push", "origin") == str(origin)


def test_cache_that_was_left_locked_and_a_renamed_branch_do_no_harm(origin, tmp_path):
    clone(origin, tmp_path)
    [cache] = (tmp_path / "repositories").iterdir()
    (cache / "git/refs/heads/second.lock").touch()
    make_old(cache)
    git(origin, "branch", "-m", "second")
    assert git(clone(origin, tmp_path, "2.0"), "branch", "--show-current") == "second"
    prune(tmp_path)
    assert git(cache / "git", "branch", "--format=%(refname:short)") == "second"


def test_what_the_agent_put_in_the_clones_place_is_left_alone(origin, tmp_path):
    thread(tmp_path).create()
    (thread(tmp_path).work / "repository").symlink_to(tmp_path / "elsewhere")
    assert clone(origin, tmp_path).is_symlink()
    assert not (tmp_path / "elsewhere").exists()


def test_damaged_mirror_is_made_anew(origin, tmp_path):
    clone(origin, tmp_path)
    for file in filter(Path.is_file, (tmp_path / "repositories").glob("*/git/objects/*/*")):
        file.unlink()
        file.touch()
    commit(origin, subject="two")
    assert git(clone(origin, tmp_path, "2.0"), "log", "--format=%s").split() == ["two", "one"]


def test_thread_starts_from_the_named_branch_and_a_missing_one_is_named(origin, tmp_path):
    git(origin, "branch", "release/1")
    commit(origin, subject="two")
    made = clone(origin, tmp_path, branch="release/1")
    assert git(made, "status", "-sb") == "## release/1...origin/release/1"
    assert git(made, "log", "--format=%s", "origin/HEAD") == "one"
    assert mirrors.default_branch(tmp_path, Repository(str(origin))) == "first"
    with pytest.raises(CheckoutFailed, match="has no branch typo"):
        clone(origin, tmp_path, "2.0", branch="typo")


def test_repository_without_a_commit_can_be_cloned(tmp_path):
    git(tmp_path, "init", "-q", "empty")
    assert "No commits yet" in git(clone(tmp_path / "empty", tmp_path), "status")


def test_thread_of_an_older_release_keeps_its_clone_even_when_the_host_is_down(origin, tmp_path):
    thread(tmp_path).create()
    git(thread(tmp_path).work, "clone", "-q", origin, "repository")
    commit(thread(tmp_path).work / "repository", subject="mine")
    origin.rename(tmp_path / "gone")
    assert git(clone(origin, tmp_path), "log", "-1", "--format=%s") == "mine"


def test_several_repositories_get_folders_of_their_own_names():
    addresses = "https://a.test/x/app.git/,git@a.test:app#next,/srv/outbox/.git,/srv/.agents"
    found = repositories_of(load({"AGENT_REPOSITORY": addresses, "AGENT_BRANCH": "dev"}))
    assert [(each.folder, each.branch) for each in found] == [
        *(("app", "dev"), ("app-2", "next"), ("outbox-2", "dev"), ("agents", "dev"))
    ]


def test_git_reads_a_file_and_refuses_to_cut_its_output(origin, tmp_path):
    (tmp_path / "names").write_text("HEAD\n")
    with Git(load({"SLACK_STATE_DIR": str(tmp_path)})) as own:
        read = own.run("cat-file", "--batch", directory=origin, stdin=tmp_path / "names")
        assert (read.exit_code, read.stdout.split()[-1]) == (0, b"one")
        assert "$(id)" in own.run("show", "$(id)", directory=origin).stderr
        with pytest.raises(CheckoutFailed, match="more than 10 bytes"):
            own.run("log", directory=origin, limit_bytes=10)


def test_cancel_ends_git(silent, tmp_path):
    listening, address = silent
    cloning = checkout_of(address, tmp_path)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(cloning.make_ready)
        connection, _ = listening.accept()
        cloning.cancel()
        expect_hang_up(connection)
        assert isinstance(running.exception(60), CheckoutFailed)
    with pytest.raises(CheckoutFailed, match="cancelled"):
        cloning.make_ready()


def test_git_ends_when_its_owner_is_killed(silent, tmp_path):
    listening, address = silent
    program = (
        "import sys, pathlib; from tests.agent.checkout.test_mirrors import clone;"
        "clone(sys.argv[1], pathlib.Path(sys.argv[2]))"
    )
    variables = {"PATH": os.environ["PATH"], "PYTHONPATH": f"{ROOT}:{ROOT / 'scripts'}"}
    with subprocess.Popen([sys.executable, "-c", program, address, tmp_path], env=variables) as own:
        try:
            connection, _ = listening.accept()
        finally:
            own.kill()
    expect_hang_up(connection)


def test_git_on_a_server_ends_with_the_conversations_work(server, silent, tmp_path):
    listening, address = silent
    owner = str(uuid.uuid4())
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(clone_on, server, address, tmp_path, owner=owner)
        connection, _ = listening.accept()
        Remote(server, owner).end_work(has_conversation=False)
        expect_hang_up(connection)
        assert isinstance(running.exception(60), CheckoutFailed)


def test_server_loses_only_unused_caches_and_this_listeners_orphans(server, origin, tmp_path):
    orphan, known, busy = (thread(tmp_path, f"{number}.0") for number in range(3))
    others = thread(tmp_path, channel="C2")
    for each in (orphan, known, busy, others):
        channel, ts = each.root.name.split("-")
        clone_on(server, origin, tmp_path, ts, channel)
    make_old(tmp_path)
    (busy.work / "repository/new").touch()
    files.prune(server, tmp_path, {"C1"}, {ThreadKey("C1", "1.0")}, DAY)
    assert set((tmp_path / "threads").iterdir()) == {known.root, busy.root, others.root}
    assert not list((tmp_path / "repositories").iterdir())
