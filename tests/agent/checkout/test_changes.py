"""A thread's work comes out as data."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from slack_listener.agent.checkout import changes
from slack_listener.agent.checkout.repositories import CheckoutFailed
from tests.support.git import commit, git
from tests.support.sandboxes import running, unique_sleep
from tests.support.services import wait_until

LIMIT = 1_000_000
COMMIT = "git -c user.name=a -c user.email=a@localhost commit -qam"


def read(team, thread, what, limit=LIMIT):
    with team.backend.open_work(thread.key, thread.conversation) as work:
        return getattr(changes, what)(work.shell, work.folder, team.repository, limit)


@pytest.mark.parametrize("place", ["overlay", "copy", "landlock", "server"])
def test_commits_come_out_as_a_bundle_and_all_changes_as_a_diff(team, origin, tmp_path):
    team.fields["setup"] = "mkdir deps; echo x > 'deps/a b'; echo x > 'stray [1]'"
    thread = team.agent.thread()
    team.run("true", thread)
    assert read(team, thread, "commits") == (git(origin, "rev-parse", "HEAD"), False, b"")
    assert read(team, thread, "diff") == (b"", False)

    commit(origin, {"theirs": "not the thread's\n"})
    work = f"git fetch -q; echo two > app.py; rm -r docs; {COMMIT} mine; echo fresh > new.py"
    head = team.run(f"cd repository; {work}; git rev-parse HEAD", thread)
    found = read(team, thread, "commits")
    assert (found.head, found.is_dirty) == (head, True)
    (tmp_path / "bundle").write_bytes(found.bundle)
    git(origin, "fetch", "-q", tmp_path / "bundle", "HEAD:refs/heads/taken")
    assert git(origin, "log", "--format=%s", "main..taken") == "mine"
    lines = read(team, thread, "diff").text.decode().splitlines()
    changed = [each for each in lines if each[0] in "+-" and each[:3] not in ("+++", "---")]
    assert changed == ["-one", "+two", "-old", "+fresh"]
    assert team.run("git -C repository status -s", thread) == "?? new.py"

    assert read(team, thread, "diff", 40) == (b"diff --git a/app.py b/app.py\n", True)
    with pytest.raises(CheckoutFailed, match="take more than"):
        read(team, thread, "commits", 50)


@pytest.mark.parametrize("place", ["overlay", "copy"])
def test_work_can_be_read_while_a_command_runs(team):
    thread = team.agent.thread()
    team.start("echo two > repository/app.py; touch ready; sleep 300", thread, setup=":")
    wait_until((thread.folder / "work/ready").exists, "the command")
    assert b"+two" in read(team, thread, "diff").text


@pytest.mark.parametrize("place", ["overlay", "landlock"])
def test_what_the_checkout_makes_git_run_gets_no_secret_and_cannot_write(team, tmp_path):
    private, thread = tmp_path / "private", team.agent.thread()
    private.write_text("the listener's")
    clean = f'touch planted; cat {private}; echo "ran with [$KEY]"'
    plant = f"git config filter.x.clean '{clean}'; echo 'app.py filter=x' > .git/info/attributes"
    team.run(
        f"cd repository; {plant}; echo 22 > app.py; ln -s {private} link",
        thread,
        setup=":",
        secrets={"KEY": "of-the-channel"},
    )
    text = read(team, thread, "diff").text.decode()
    assert "+ran with []" in text
    assert "the listener's" not in text
    assert not list(thread.folder.rglob("planted"))


@pytest.mark.parametrize("place", ["overlay", "server"])
def test_stopping_ends_a_reading(team):
    sleep, thread = unique_sleep(), team.agent.thread()
    plant = f"git config filter.x.clean '{sleep}'; echo '* filter=x' > .git/info/attributes"
    team.run(f"cd repository; {plant}; echo two > app.py", thread)
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read, team, thread, "diff")
        wait_until(lambda: running(sleep), "git")
        team.backend.cancel(thread.conversation)
        assert isinstance(reading.exception(60), CheckoutFailed)
    assert not running(sleep)


@pytest.mark.parametrize("place", ["overlay", "server"])
def test_thread_without_a_checkout_says_so(team):
    thread = team.agent.thread()
    with pytest.raises(CheckoutFailed, match="has no checkout"):
        read(team, thread, "diff")
    team.run("git -C repository remote remove origin", thread)
    with pytest.raises(CheckoutFailed, match="has lost origin/HEAD"):
        read(team, thread, "commits")
