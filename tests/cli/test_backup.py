"""`backup` and `restore`, around real ticks."""

import os
import re
import signal

import pytest

from slack_listener.agent import folders
from slack_listener.agent.folders import try_lock
from slack_listener.agent.sandbox import bubblewrap
from slack_listener.audit.entry import Kind
from slack_listener.backup import packing, restoring, trees
from slack_listener.simulator import steps
from slack_listener.thread_key import ThreadKey
from tests.support.git import make_origin
from tests.support.listener import run
from tests.support.services import wait_until


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "backup.tar.gz")


@pytest.fixture
def restore(cli, listener):
    def run(source, **settings):
        listener._opened.close()  # The test's own connections would not outlive the database.
        listener._stores.clear()
        return cli("restore", str(source), **settings)

    return run


def script(model, command, risk="LOW"):
    model.script = steps(run(command, risk), lambda prompt: prompt.results[-1])


def test_thread_carries_on_with_its_conversation_and_work_on_a_new_machine(
    cli, restore, listener, model, file, tmp_path
):
    if bubblewrap.obstacle():
        pytest.skip("needs bubblewrap")
    origin = make_origin(tmp_path / "hosted" / "app", {"gone": "1", "docs/old.md": "1"})
    listener.env |= {
        "AGENT_REPOSITORY": str(origin),
        "AGENT_SETUP": "echo set-up > ~/installed",
        "AGENT_APPROVAL": "never",
    }
    script(model, "cd repository; rm -r gone docs; mkdir docs; touch docs/new.md; echo $((6 * 7))")
    ts = listener.ask()
    listener.tick()
    assert cli("backup", file)[::2] == (0, "")
    assert folders.remove(listener.state_dir)

    assert restore(file).code == 0
    script(model, "cd /thread/work/repository; echo files: * docs/* $(cat ~/installed)")
    listener.reply(ts, "what is there?")
    assert listener.tick() == []
    assert "files: docs docs/new.md set-up" in listener.answers(ts)[-1]
    assert len(listener.answers(ts)) == 2
    assert "$((6 * 7))" in str(model.prompts[-1])


@pytest.mark.parametrize("is_frozen", [False, True], ids=["listening", "frozen"])
def test_restore_under_a_live_tick_repeats_no_answer_and_no_approved_action(
    cli, restore, listener, slack, model, file, tmp_path, is_frozen
):
    trace = tmp_path / "trace"
    listener.env |= {"AGENT_CONFINEMENT": "off", "AGENT_APPROVAL": "risky"}
    model.script = steps(run(f"echo ran >> {trace}", "HIGH"), "Done.")
    tick = listener.spawn("listen")
    ts = listener.ask()
    listener.wait_for_answers(ts)
    assert cli("backup", file).code == 0
    listener.reply(ts, "!approve")
    slack.wait_until(lambda: "Done." in listener.answers(ts), 60)
    model.script = lambda prompt: "The answer."
    later = listener.ask()
    listener.wait_for_answers(later)
    slack.wait_until(lambda: not listener.ledger.open_claims(), 60)
    if is_frozen:
        listener.store._run("BEGIN IMMEDIATE")  # It must not freeze with the database locked.
        tick.send_signal(signal.SIGSTOP)
        listener.store._run("COMMIT")
    before = listener.answers(ts), len(model.prompts)

    assert restore(file).code == 0
    tick.send_signal(signal.SIGCONT)
    assert "deleted or replaced" in tick.communicate(timeout=60)[1]
    assert listener.command().returncode == 0
    assert (listener.answers(ts), len(model.prompts)) == before
    assert (trace.read_text(), listener.answers(later)) == ("ran\n", ["The answer."])


def test_action_that_was_approved_and_not_started_in_the_copy_is_not_run(
    cli, restore, listener, slack, model, file, tmp_path
):
    """It may have run since, and Slack shows only that it was approved."""
    trace = tmp_path / "trace"
    listener.env |= {"AGENT_CONFINEMENT": "off", "AGENT_APPROVAL": "risky"}
    model.script = steps(run(f"echo ran >> {trace}", "HIGH"), "Done.")
    ts = listener.ask()
    listener.tick()
    listener.reply(ts, "!approve all")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("slack_listener.turn.driver.Driver._needs_session", False)
        listener.tick()
    assert listener.record(ts).verdict.refusal == ""
    cli("backup", file)
    assert folders.remove(listener.state_dir)

    restore(file)
    assert listener.record(ts).turn.approved_by == ""
    listener.tick()
    assert not trace.exists()
    assert listener.answers(ts)[-1].endswith("It was not repeated automatically._\n\nDone.")


def test_turn_that_runs_through_a_backup_and_a_restore_gets_one_answer(
    cli, restore, listener, slack, model, file, tmp_path, monkeypatch
):
    monkeypatch.setattr(packing, "WAIT_SECONDS", 0)
    trace = tmp_path / "trace"
    listener.env |= {"AGENT_CONFINEMENT": "off", "AGENT_APPROVAL": "never"}
    model.script = steps(run(f"echo ran >> {trace}; sleep 100"), "Done.")
    ts = listener.ask()
    tick = listener.spawn()
    slack.wait_until(trace.exists, 60)
    assert f"during a turn, as a crash would leave them: {listener.channel}-{ts}" in (
        cli("backup", file).out
    )
    assert restore(file).code == 0
    tick.communicate(timeout=60)
    listener.tick()
    [answer] = listener.answers(ts)
    assert (answer.endswith("Done."), trace.read_text()) == (True, "ran\n")


@pytest.mark.parametrize("copied", ["before the request", "at its first question"])
def test_unfinished_turn_is_not_rewound_and_repeats_no_step(
    cli, restore, listener, model, file, tmp_path, copied
):
    if bubblewrap.obstacle():
        pytest.skip("needs bubblewrap")
    origin = make_origin(tmp_path / "hosted" / "app", {"a": "1"})
    listener.env |= {"AGENT_REPOSITORY": str(origin), "AGENT_SETUP": "printf 0 > ~/trace"}
    commands = [run("printf 1 >> ~/trace"), run("printf 2 >> ~/trace", "HIGH")]
    last = run("echo trace=$(cat ~/trace) $(ls /thread/work/repository)", "HIGH")
    model.script = steps(*commands, last, lambda prompt: prompt.results[-1])
    listener.tick()
    cli("backup", file)
    ts = listener.ask()
    listener.tick()
    if copied == "at its first question":
        cli("backup", file)
    listener.reply(ts, "!approve")
    listener.tick()
    shown, asked = listener.answers(ts), len(model.prompts)

    assert "left as they were: 1." in restore(file).out
    assert listener.tick() == []
    assert (listener.answers(ts), len(model.prompts)) == (shown, asked)
    listener.reply(ts, "!approve")
    listener.tick()
    [answer] = listener.answers(ts)[len(shown) :]
    assert "trace=012 a" in answer
    assert list(listener.state_dir.glob("replaced/*/threads/*/conversations/*"))


def test_mistaken_restore_is_undone_and_never_rewinds_the_audit_record(
    cli, restore, listener, stand_in, file
):
    listener.tick()
    cli("backup", file)
    ts = listener.ask()
    listener.tick()
    listener.work(ts).mkdir(parents=True, exist_ok=True)
    (listener.work(ts) / "result").write_text("an afternoon's work")
    listener.ledger.audit.record("U1", ThreadKey(listener.channel, ts), Kind.MEMORY, "added")
    record, entries = listener.record(ts), list(listener.ledger.audit.read())

    [kept] = re.findall(r"`restore (\S+)`", restore(file).out)
    assert (listener.record(ts).outcomes, listener.work(ts).exists()) == ((), False)
    assert list(listener.ledger.audit.read()) == entries

    assert restore(kept).code == 0
    assert listener.record(ts) == record
    assert (listener.work(ts) / "result").read_text() == "an afternoon's work"
    assert not listener.ledger.header().paused


@pytest.mark.parametrize("paused", ["the copy", "the listener"])
def test_pause_stays_as_it_was_before_the_restore(cli, restore, listener, file, paused):
    cli("pause")
    if paused == "the listener":
        cli("resume")
    cli("backup", file)
    cli("pause" if paused == "the listener" else "resume")
    restore(file)
    assert listener.ledger.header().paused == (paused == "the listener")


@pytest.mark.parametrize("fault", ["damaged", "newer"])
def test_database_that_cannot_be_read_is_replaced_and_kept(
    cli, restore, listener, stand_in, file, fault
):
    ts = listener.ask()
    listener.tick()
    cli("backup", file)
    listener.store.put("header", b'{"format": 99}')
    listener._opened.close()
    if fault == "damaged":
        (listener.state_dir / "state.db").write_bytes(b"99 ruins" * 1000)
    ran = restore(file)
    assert (ran.code, "To undo" in ran.out) == (0, False)
    assert listener.record(ts).outcomes
    [kept] = listener.state_dir.glob("replaced/*/state.db")
    assert b"99" in kept.read_bytes()


@pytest.mark.parametrize("fault", ["another bot", "newer", "at work"])
def test_refused_restore_changes_nothing(cli, restore, listener, file, monkeypatch, fault):
    listener.tick()
    header = listener.store.get("header")
    other = b'{"format": 2, "record": {"bot": "T1:U1"}}'
    listener.store.put(
        "header", {"another bot": other, "newer": b'{"format": 99}'}.get(fault, header)
    )
    cli("backup", file)
    listener.store.put("header", header)
    if fault == "at work":
        monkeypatch.setattr(restoring, "WIND_DOWN_SECONDS", -6)
        monkeypatch.setattr("slack_listener.state.leases.Leases.is_held", lambda *_: True)
        listener.ledger.leases.acquire("listen")
    ran = restore(file)
    said = {"another bot": "another bot's", "newer": "format 99", "at work": "still at work"}
    assert (ran.code, said[fault] in ran.errors) == (1, True)
    assert listener.store.get("header") == header
    assert not {"replaced", "restoring"} & {each.name for each in listener.state_dir.iterdir()}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["backup", "--deployed"], "runner's own database"),
        (["restore", "x.tar.gz", "--deployed"], "runner's own database"),
        (["backup", "STATE/state.db"], "does not end in .tar.gz"),
        (["backup", "STATE/missing/a.tar.gz"], "not a folder that you may write in"),
        (["backup", "STATE/threads"], "An agent could read"),
        (["restore", "STATE/missing.tar.gz"], "There is no"),
        (["restore", "STATE/threads"], "not one that `restore` made"),
    ],
)
def test_bad_input_is_named(cli, listener, arguments, named):
    cli("pause")
    (listener.state_dir / "threads").mkdir()
    ran = cli(*(each.replace("STATE", str(listener.state_dir)) for each in arguments))
    assert (ran.code, named in ran.errors) == (1, True)


@pytest.mark.parametrize("setting", ["AGENT_READ_PATHS", "AGENT_SKILLS", "a channel's skills"])
def test_backup_is_not_written_where_every_sandbox_can_read_it(cli, listener, tmp_path, setting):
    shared = tmp_path / "shared"
    (shared / "backups").mkdir(parents=True)
    (shared / "SKILL.md").write_text("---\nname: shared\ndescription: A skill\n---\n")
    if setting.startswith("AGENT_"):
        listener.env[setting] = str(shared)
    else:
        listener.configure(f'[channels.ops]\nskills = ["{shared}"]')
    cli("pause")
    ran = cli("backup", str(shared / "backups"))
    assert (ran.code, "An agent could read" in ran.errors) == (1, True)
    assert list((shared / "backups").iterdir()) == []


def test_backup_may_go_in_a_private_folder_inside_a_readable_one(cli, listener):
    listener.env["AGENT_READ_PATHS"] = str(listener.folder)
    cli("pause")
    assert cli("backup", listener.env["HOME"]).code == 0
    assert cli("backup", str(listener.folder)).code == 1


def test_name_of_a_file_that_is_left_out_cannot_forge_a_line(cli, listener, file):
    cli("pause")
    work = listener.work("1.000001")
    work.mkdir(parents=True)
    (work / "a\nAll is well.").touch()
    os.truncate(work / "a\nAll is well.", 10**12)
    [line] = cli("backup", file).errors.splitlines()
    assert "All is well" in line


def test_terminated_backup_leaves_no_copy_behind(cli, listener, tmp_path):
    cli("pause")
    work, backups = listener.work("1.000001"), tmp_path / "backups"
    work.mkdir(parents=True)
    backups.mkdir()
    with trees.opened(work.parent) as session:
        assert try_lock(session)
        backup = listener.spawn("backup", str(backups))
        wait_until(lambda: list(backups.glob("*/archive")), "the backup to wait for the thread")
        backup.terminate()
        backup.wait(60)
    assert list(backups.iterdir()) == []


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError])
def test_restore_that_stops_before_it_replaces_anything_leaves_no_pause(
    cli, restore, listener, file, monkeypatch, fault
):
    def fail():
        raise fault

    listener.tick()
    cli("backup", file)
    monkeypatch.setattr(os, "sync", fail)
    assert restore(file).code != 0
    assert not listener.ledger.header().paused


def test_no_undo_is_offered_for_folders_that_had_lost_their_database(cli, restore, listener, file):
    cli("pause")
    cli("backup", file)
    listener.work("1.000001").mkdir(parents=True)
    (listener.state_dir / "state.db").unlink()
    said = restore(file).out
    [kept] = listener.state_dir.glob("replaced/*")
    assert (str(kept) in said, "To undo" in said) == (True, False)


def test_backup_of_no_state_is_refused(cli, listener, file):
    assert "No tick has kept state" in cli("backup", file).errors
    assert not listener.state_dir.exists()
