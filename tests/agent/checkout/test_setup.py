"""Set-ups, and the results that threads start from."""

import os
import time

import pytest

from slack_listener.agent import folders
from slack_listener.agent.checkout import prepared, setup
from slack_listener.agent.events import Answered, HostTried, Paused, SetUpFailed
from slack_listener.agent.interface import Isolation
from tests.support.git import commit, git
from tests.support.sandboxes import running, unique_sleep
from tests.support.services import wait_until

# Each run of it leaves a different stamp.
STAMP = "mkdir -p deps; od -An -N8 -tx8 /dev/urandom > deps/stamp; cp deps/stamp ~/stamp"
SHOW = "cat repository/deps/stamp"


def results(team):
    return list(team.agent.state_dir.glob("prepared/*/*"))


def age(team):
    for each in results(team):
        os.utime(each / "ready", (time.time() - prepared.FRESH_SECONDS - 1,) * 2)


@pytest.mark.parametrize("place", ["overlay", "copy"])
def test_threads_start_from_one_set_up_at_the_head_and_share_nothing(team, origin):
    team.fields["setup"] = f"{STAMP}; python3 -m venv --without-pip .venv"
    first = team.agent.thread()
    stamp = team.run(f"{SHOW}; echo mine | tee repository/deps/stamp ~/stamp >note", first)
    commit(origin, {"app.py": "two\n"})
    git(origin, "branch", "later")
    look = f"{SHOW} ~/stamp repository/app.py; ls; cd repository; git status -s; git branch -r"
    seen = team.run(f"{look} --list '*/later'; . .venv/bin/activate; which python")
    assert seen.split() == [
        *(stamp, stamp, "two", "repository", "origin/later"),
        "/thread/work/repository/.venv/bin/python",
    ]
    assert team.run(f"{SHOW} ~/stamp repository/app.py", first).split() == ["mine", "mine", "one"]
    assert len(results(team)) == 1


def test_overlay_keeps_its_changes_between_turns_and_gives_up_its_outbox(team, tmp_path):
    team.fields["setup"] = STAMP
    thread = team.agent.thread()
    team.run("mv repository/docs moved; mkdir outbox; echo report > outbox/file", thread)
    team.backend.collect(thread.key, thread.conversation, tmp_path / "taken")
    assert (tmp_path / "taken/file").read_text() == "report\n"
    assert team.run("echo * moved/* repository/d*", thread).split() == [
        *("moved", "repository", "moved/old.md", "repository/deps")
    ]
    assert folders.remove(thread.folder)
    assert team.run("cat repository/docs/old.md") == "old"


def test_threads_that_start_together_wait_for_one_set_up(team):
    started = [team.start(SHOW, setup=f"sleep 0.5; {STAMP}") for _ in range(3)]
    [answer] = {each.ending() for each in started}
    assert isinstance(answer, Answered)
    assert "No such file" not in answer.text


def test_set_up_runs_again_when_what_it_is_given_changes_and_daily(team, origin):
    commit(origin, {"tools/install": STAMP})
    team.fields["setup"] = "sh ./tools/install"
    stamps = [team.run(SHOW)]
    for files in ({"requirements.txt": "b"}, {"web/yarn.lock": ""}, {"tools/install": STAMP + ";"}):
        commit(origin, files)
        stamps.append(team.run(SHOW))
    for change in (
        {"setup": "sh tools/install"},
        {"secrets": {"KEY": "first-value"}},
        {"secrets": {"KEY": "other-value"}},
        {"environment": {"CI": "true"}},
        {"network": ("none",)},
    ):
        stamps.append(team.run(SHOW, **change))
    assert team.run(SHOW) == stamps[3]
    age(team)
    stamps.append(team.run(SHOW))
    assert len(set(stamps)) == len(stamps)


def test_result_is_pruned_only_when_it_is_old_and_no_thread_uses_it(team):
    team.fields["setup"] = STAMP
    thread = team.agent.thread()
    stamp = team.run(SHOW, thread)
    age(team)
    assert team.run(SHOW) != stamp
    team.backend.prune([], [], 3600)
    assert (team.run(SHOW, thread), len(results(team))) == (stamp, 2)
    (thread.folder / "base").unlink()
    team.backend.prune([], [], 3600)
    [fresh] = results(team)
    assert (fresh / "work/repository/deps/stamp").read_text().strip() != stamp


def test_result_that_cannot_be_brought_up_to_date_is_made_anew(team, origin):
    team.fields["setup"] = (
        f"{STAMP}; git config filter.x.required 1; git config filter.x.smudge false"
    )
    stamp = team.run(SHOW)
    commit(origin, {".gitattributes": "large filter=x", "large": "needs a filter"})
    new_stamp, content = team.run(f"{SHOW} repository/large").split(maxsplit=1)
    assert (new_stamp != stamp, content) == (True, "needs a filter")


@pytest.mark.parametrize("place", ["landlock", "server"])
def test_without_bubblewrap_each_thread_runs_the_repositorys_script_once(team, origin):
    commit(origin, {setup.SCRIPT: 'echo "$KEY$MODE" | rev >> ran'})
    team.fields |= {"secrets": {"KEY": "abcdef"}, "environment": {"MODE": "g"}}
    first = team.agent.thread()
    for thread in (first, first, None):
        assert team.run("cat repository/ran", thread) == "gfedcba"
    assert "No such file" in team.run("cat repository/ran", setup="none")


def test_repositorys_script_does_not_run_unasked_on_an_unconfined_machine(team, origin):
    commit(origin, {setup.SCRIPT: "touch ran"})
    team.backend._workplace().isolation = Isolation.MISSING
    assert "No such file" in team.run("ls repository/ran")


def test_set_up_is_confined_and_needs_no_repository(team, tmp_path):
    (tmp_path / "private").write_text("the listener's")
    command = f"cat {tmp_path}/private >seen 2>&1 || :; mkdir outbox; touch outbox/not-for-slack"
    assert team.run("ls; cat seen", setup=command, repositories=()).splitlines() == [
        *("seen", f"cat: {tmp_path}/private: No such file or directory")
    ]


@pytest.mark.parametrize("place", ["overlay", "server"])
def test_failure_is_reported_with_its_last_lines_and_the_turn_goes_on(team, model):
    command = 'seq 5000; echo "no package for $KEY" >&2; (exit 3); echo unreached'
    for _ in range(2):
        assert team.run("cat repository/app.py", setup=command, secrets={"KEY": "abcdef"}) == "one"
        [failure] = team.last.seen(SetUpFailed)
        lines = failure.last_lines.splitlines()
        assert lines[-3:] == ["5000", "no package for [secret]", "[exit code 3]"]
        assert len(lines) == setup.LAST_LINES + 1
        assert failure.last_lines in model.prompts[-1].system
    assert results(team) == []


def test_set_up_that_takes_too_long_is_ended(team, monkeypatch):
    monkeypatch.setattr(setup, "LIMIT_SECONDS", 1)
    sleep = unique_sleep()
    team.run("true", setup=sleep)
    assert team.last.seen(SetUpFailed) == [SetUpFailed("[it ran out of time]")]
    assert not running(sleep)


@pytest.mark.parametrize("place", ["overlay", "landlock", "server"])
def test_stopping_ends_a_set_up_and_the_next_turn_begins_it_again(team):
    sleep, thread = unique_sleep(), team.agent.thread()
    started = team.start("true", thread, setup=sleep)
    wait_until(lambda: running(sleep), "the set-up")
    started.session.close()
    team.backend.cancel(thread.conversation)
    assert not running(sleep)
    assert team.run("cat repository/done", thread, setup="echo yes > done") == "yes"
    assert not started.seen(SetUpFailed)


def test_stopping_a_thread_that_waits_for_anothers_set_up_leaves_that_running(team):
    sleep = unique_sleep()
    team.start("true", setup=sleep)
    wait_until(lambda: running(sleep), "the set-up")
    waiting = team.start("true", setup=sleep)
    waiting.session.close()
    assert (waiting.ending(), running(sleep)) == (Paused(), 1)


def test_overlay_is_never_shown_without_what_lies_beneath_it(team):
    thread = team.agent.thread()
    team.run("true", thread, setup=STAMP)
    team.backend._workplace().isolation = Isolation.DECLARED
    assert "an overlay, which needs bubblewrap" in str(team.start("ls", thread).ending())


def test_hosts_that_it_tries_are_reported_and_do_not_crowd_out_its_error(team):
    command = "curl -s 'http://h[1-30].test' >/dev/null; echo No compiler.; exit 1"
    turn = team.start("true", setup=command, network=("none",))
    assert isinstance(turn.ending(), Answered)
    tried = turn.seen(HostTried)
    assert tried == [HostTried(f"h{number}.test:80", False) for number in range(1, 31)]
    [failure] = turn.seen(SetUpFailed)
    assert "No compiler." in failure.last_lines
    assert "AGENT_NETWORK" in failure.last_lines


@pytest.mark.parametrize(
    ("option", "author"),
    [("pull.rebase true", "agent@localhost"), ("user.email bot@example.org", "bot@example.org")],
)
def test_agent_can_commit_after_a_set_up_that_configures_git(team, option, author):
    show = "cd repository && git commit -q --allow-empty -m a && git log -1 --format=%ae"
    assert team.run(show, setup=f"git config --global {option}") == author
