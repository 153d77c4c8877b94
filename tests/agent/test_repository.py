"""Cloning and pruning, with real git, on this machine and on an agent-server."""

import os
import socket
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from slack_listener.agent import repository
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.repository import CloneFailed, Cloning
from slack_listener.agent.server import files
from slack_listener.agent.server.api import Server
from slack_listener.agent.server.remote import Remote
from slack_listener.thread_key import ThreadKey
from tests.support.listener import ROOT

DAY = 86_400


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


@pytest.fixture
def origin(tmp_path):
    git(tmp_path, "init", "-q", "-b", "first", "origin")
    git(tmp_path / "origin", "commit", "-q", "--allow-empty", "-m", "one")
    return tmp_path / "origin"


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


def clone(origin, base, ts="1.0"):
    Cloning(str(origin), base, thread(base, ts), {}).run()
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
    repository.prune_caches(tmp_path, DAY)
    assert git(cache, "log", "--format=%s", "first") == "one"
    make_old(cache)
    repository.prune_caches(tmp_path, DAY)
    assert not cache.exists()
    assert [git(each, "log", "--format=%s") for each in clones] == ["one"] * 4
    assert git(clones[0], "remote", "get-url", "origin") == str(origin)


def test_cache_that_was_left_locked_and_a_renamed_branch_do_no_harm(origin, tmp_path):
    clone(origin, tmp_path)
    [cache] = (tmp_path / "repositories").iterdir()
    (cache / "refs/heads/second.lock").touch()
    make_old(cache)
    git(origin, "branch", "-m", "second")
    assert git(clone(origin, tmp_path, "2.0"), "branch", "--show-current") == "second"
    repository.prune_caches(tmp_path, DAY)
    assert git(cache, "branch", "--format=%(refname:short)") == "second"


def test_what_the_agent_put_in_the_clones_place_is_left_alone(origin, tmp_path):
    thread(tmp_path).create()
    (thread(tmp_path).work / "repository").symlink_to(tmp_path / "elsewhere")
    assert clone(origin, tmp_path).is_symlink()
    assert not (tmp_path / "elsewhere").exists()


def test_cancel_ends_git(silent, tmp_path):
    listening, address = silent
    cloning = Cloning(address, tmp_path, thread(tmp_path), {})
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(cloning.run)
        connection, _ = listening.accept()
        cloning.cancel()
        expect_hang_up(connection)
        assert isinstance(running.exception(60), CloneFailed)
    with pytest.raises(CloneFailed, match="cancelled"):
        cloning.run()


def test_git_ends_when_its_owner_is_killed(silent, tmp_path):
    listening, address = silent
    program = (
        "import sys, pathlib; from tests.agent.test_repository import clone;"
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
    owner, folder = str(uuid.uuid4()), files.ServerFolder(server, tmp_path, thread(tmp_path))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(folder.create, address, {}, owner)
        connection, _ = listening.accept()
        Remote(server, owner).end_work(has_conversation=False)
        expect_hang_up(connection)
        assert isinstance(running.exception(60), CloneFailed)


def test_server_loses_only_unused_caches_and_this_listeners_orphans(server, origin, tmp_path):
    orphan, known, busy = (thread(tmp_path, f"{number}.0") for number in range(3))
    others = thread(tmp_path, channel="C2")
    for each in (orphan, known, busy, others):
        files.ServerFolder(server, tmp_path, each).create(str(origin), {}, "owner")
    make_old(tmp_path)
    (busy.work / "repository/new").touch()
    files.prune(server, tmp_path, {"C1"}, {ThreadKey("C1", "1.0")}, DAY)
    assert set((tmp_path / "threads").iterdir()) == {known.root, busy.root, others.root}
    assert not list((tmp_path / "repositories").iterdir())
