"""A tick as cron sees it: a real process, its output and its exit code."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from slack_listener.errors import SetupError, Unavailable
from slack_listener.simulator import steps
from slack_listener.state.sqlite import SqliteStore
from tests.support.listener import run


def test_idle_tick_is_silent_and_loads_nothing_heavy(listener):
    assert listener.command().stderr == ""
    done = listener.command(PYTHONPROFILEIMPORTTIME="1", SLACK_LISTEN_SECONDS="1")
    imported = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()
    }
    assert (done.returncode, done.stdout) == (0, "")
    assert "slack_sdk" in imported
    assert not imported & {"openhands", "litellm", "requests", "rich"}


def test_overlapping_ticks_run_a_request_once(listener, model):
    ts = listener.ask()
    ticks = [listener.spawn() for _ in range(4)]
    assert [each.communicate() for each in ticks] == [("", "")] * 4
    assert listener.answers(ts) == ["The answer."]
    assert len(model.prompts) == 1


def test_sigterm_pauses_after_the_step_and_the_next_tick_carries_on(listener, slack, model):
    model.script = steps(run("echo once >> log; sleep 1"), "Finished.")
    ts = listener.ask()
    tick = listener.spawn()
    slack.wait_until((listener.work(ts) / "log").exists, 90)
    tick.send_signal(signal.SIGTERM)
    assert (tick.wait(30), listener.answers(ts)) == (0, [])
    assert listener.ledger.leases.names() == set()
    listener.tick()
    assert listener.answers(ts) == ["Finished."]
    assert (listener.work(ts) / "log").read_text() == "once\n"


def test_later_tick_exits_at_once_while_one_is_listening(listener, slack):
    with listener.listening(SLACK_READS_PER_MINUTE="1"):
        slack.wait_until(lambda: listener.ledger.leases.is_held("listen"))
        before = len(listener.calls("auth.test"))
        assert listener.command().returncode == 0
        assert len(listener.calls("auth.test")) == before


def test_lingering_tick_makes_way_when_its_settings_file_changes(listener):
    ts = listener.ask("!help")
    tick = listener.spawn(SLACK_LISTEN_SECONDS="")
    listener.wait_for_answers(ts)
    assert listener.ledger.leases.is_held("listen")
    (listener.folder / ".env").write_text("LLM_API_KEY=corrected\n")
    assert tick.wait(30) == 0


def test_bad_settings_stop_it_before_any_call(listener, slack):
    done = listener.command(SLACK_LEASE_SECONDS="soon", SLACK_REPLY_MODE="loud", LLM_MODEL="")
    assert (done.returncode, slack.calls) == (1, [])
    assert all(
        each in done.stderr for each in ("SLACK_LEASE_SECONDS", "SLACK_REPLY_MODE", "LLM_MODEL")
    )
    assert "Traceback" not in done.stderr


def test_unusable_state_folder_is_an_error(listener, slack):
    done = listener.command(SLACK_STATE_DIR=str(listener.folder / ".env" / "state"))
    assert (done.returncode, slack.calls) == (1, [])
    assert "SLACK_STATE_DIR" in done.stderr


def test_revoked_token_is_named_and_nothing_is_lost(listener, slack):
    listener.tick()
    ts = listener.ask()
    slack.fail("*", "token_revoked", times=None)
    done = listener.command()
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "SLACK_BOT_TOKEN (token_revoked)" in done.stderr
    slack.heal()
    listener.tick()
    assert listener.answers(ts) == ["The answer."]


def test_slack_being_down_is_not_the_operators_problem(listener, slack):
    listener.tick()
    slack.fail("*", "503", times=None)
    done = listener.command()
    assert (done.returncode, done.stderr) == (0, "")
    assert "read_failed" in listener.log


def test_state_of_another_bot_is_refused(listener, slack):
    listener.tick()
    slack.bot_user_id = slack.add_user("second", bot=True)
    assert "own SLACK_STATE_DIR" in listener.command().stderr


def test_damaged_database_is_named_and_left_as_it_is(listener):
    listener.state_dir.mkdir()
    (listener.state_dir / "state.db").write_bytes(damage := b"not a database" * 500)
    done = listener.command()
    assert done.returncode == 1
    assert "state.db is damaged" in done.stderr
    assert (listener.state_dir / "state.db").read_bytes() == damage


def test_locked_database_is_a_passing_fault(tmp_path):
    with closing(SqliteStore(tmp_path / "state.db", busy_seconds=0.1)) as store:
        with closing(sqlite3.connect(tmp_path / "state.db")) as other:
            other.execute("BEGIN EXCLUSIVE")
            with pytest.raises(Unavailable, match="locked by another program"):
                store.create("claim", b"1")
        assert store.create("claim", b"2")


@pytest.fixture
def small_disk(listener):
    listener.state_dir.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", listener.state_dir]
    if os.geteuid() != 0 or subprocess.run(mount, check=False).returncode:
        pytest.skip("filling a real disk needs the right to mount a small one")
    yield listener.state_dir
    subprocess.run(["umount", "--lazy", listener.state_dir], check=True)


def test_full_disk_is_named_and_nothing_is_lost(listener, small_disk):
    listener.command()
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(9_000_000))
    ts = listener.ask()
    done = listener.command()
    assert done.returncode == 1
    assert "free space" in done.stderr
    assert "Traceback" not in done.stderr
    (small_disk / "filler").unlink()
    listener.tick()
    assert listener.answers(ts) == ["The answer."]


def test_kv_token_without_its_address_never_falls_back_to_sqlite(listener):
    with pytest.raises(SetupError, match="AUTOMATION_API_URL"):
        listener.tick(AUTOMATION_KV_TOKEN="token")
    assert not (listener.state_dir / "state.db").exists()
