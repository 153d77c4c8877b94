"""The `terminal` tool."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from slack_listener.agent.sandbox import output, shell
from slack_listener.agent.sandbox.processes import SandboxFailed
from tests.support.sandboxes import running, unique_sleep
from tests.support.services import wait_until


def start(box, command):
    """Leave a command running, once it has said that it is ready."""
    said = box.run(command, timeout=0.05).output
    while "ready" not in said:
        result = box.run("", is_input=True, timeout=0.05)
        assert result.exit_code is None and not result.is_error, result
        said += result.output


def test_directory_variables_and_functions_carry_over(open_box, isolation):
    box = open_box(isolation)
    assert box.run("mkdir a && cd a; x=1; export Y=2; f() { echo $x $Y; }").output == ""
    result = box.run("f; echo complaint >&2; (exit 3)")
    assert (result.output, result.exit_code) == ("1 2\ncomplaint", 3)
    assert result.text.endswith(f"{box.work}/a]\n[Command finished with exit code 3]")


def test_sandbox_starts_on_a_python_that_was_built_for_old_systems(open_box, monkeypatch):
    for name in ("memfd_create", "pidfd_open", "copy_file_range"):
        monkeypatch.delattr(f"os.{name}", raising=False)
    assert open_box().run("id -un; getent hosts sandbox | wc -l").output == "agent\n1"


def test_next_session_starts_where_the_last_was_if_that_is_still_there(open_box):
    first = open_box()
    directory = first.run("mkdir a; cd a; echo kept > /tmp/note").directory
    first.close()
    second = open_box(directory=directory)
    assert second.run("pwd; cat /tmp/note; rmdir ../a").output == "/thread/work/a\nkept"
    second.close()
    assert open_box(directory=directory).run("pwd").output == "/thread/work"


@pytest.mark.parametrize(
    "text", ["a\tb", 'it\'s \\n "$x" `y`', "!! !$", "héllo 世界 🎉", "x" * 20_000, "a\n\n b"]
)
def test_text_reaches_the_shell_unchanged(box, text):
    assert box.run(f"cat <<'END'\n{text}\nEND").output == text


@pytest.mark.parametrize("broken", ["echo 'open", "if true; then", "echo ${x?}", "echo $((1/0))"])
def test_broken_command_fails_at_once_and_the_shell_lives_on(box, broken):
    box.run("kept=yes")
    result = box.run(broken)
    assert result.exit_code and "bash" in result.output
    assert box.run("echo $kept").output == "yes"


@pytest.mark.parametrize(
    "habit",
    [
        "PS1='(venv) '; PROMPT_COMMAND='true'",
        "set -euo pipefail",
        "exec >/dev/null 2>&1",
        "stty raw echo",
        "PATH=; IFS=o",
    ],
)
def test_what_a_command_does_to_the_shell_does_not_spoil_the_next(box, habit):
    assert box.run(habit).exit_code == 0
    result = box.run("echo one; echo two; false")
    assert (result.output, result.exit_code, result.notes) == ("one\ntwo", 1, ())


def test_no_output_is_lost_or_given_to_the_wrong_command(box):
    for number in range(300):
        assert box.run(f"printf {number}").output == str(number)


def test_shell_that_exits_is_replaced_in_the_same_directory(open_box, isolation):
    box = open_box(isolation)
    box.run("mkdir a; cd a")
    result = box.run("echo last words; exit 7")
    assert result.exit_code == 7 and result.output.startswith("last words")
    assert "shell has ended" in result.text
    assert box.run("pwd").output == f"{box.work}/a"


def test_running_command_takes_input_and_refuses_another(open_box, isolation):
    box = open_box(isolation)
    start(box, "echo ready; read name; echo hello $name; cat")
    assert box.run("touch never").is_error
    said = box.run("world", is_input=True, timeout=0).output
    result = box.run("C-d", is_input=True, timeout=60)
    assert ((said + result.output).strip(), result.exit_code) == ("hello world", 0)
    assert not (box.folder.work / "never").exists()
    assert box.run("more", is_input=True).output == "No command is running."


@pytest.mark.parametrize(
    "command",
    [
        "sh -c 'echo ready; exec sleep 300'; touch never",
        "echo ready; while :; do :; done",
        "echo ready; read line",
    ],
)
def test_control_c_ends_the_whole_command_and_keeps_the_shell(box, command):
    box.run("kept=yes")
    start(box, command)
    assert box.run("C-c", is_input=True, timeout=60).exit_code == 130
    assert box.run("echo $kept; ls").output == "yes"


def test_input_that_was_not_read_is_never_run_or_passed_on(box):
    start(box, "echo ready; until [ -e go ]; do sleep 0.01; done")
    box.run("touch never", is_input=True, timeout=0)
    (box.folder.work / "go").touch()
    assert box.run("", timeout=60).exit_code == 0
    assert box.run("read -t 0.1 line; echo $line; ls").output == "\ngo"


def test_silence_ends_the_wait_but_not_the_command(box, monkeypatch):
    monkeypatch.setattr(shell, "SILENCE_SECONDS", 0.1)
    result = box.run("until [ -e go ]; do sleep 0.01; done; echo late; touch over; false")
    assert result.exit_code is None and "Still running" in result.text
    (box.folder.work / "go").touch()
    while (result := box.run("echo next", timeout=60)).is_error:
        pass
    assert result.output == "late\n[The earlier command finished with exit code 1]\nnext"


def test_command_that_never_falls_silent_does_not_hold_the_turn(box, monkeypatch):
    monkeypatch.setattr(shell, "LONGEST_WAIT_SECONDS", 0.2)
    assert "Still running" in box.run("while :; do echo .; sleep 0.01; done").text


def test_background_job_is_not_blocked_by_its_own_output(box):
    box.run("(seq 100000; touch over) &")
    wait_until((box.folder.work / "over").exists, "the job")


def test_long_output_keeps_both_ends_and_is_saved_whole(box):
    result = box.run("seq 100000")
    assert len(result.text) < 30_000
    assert result.output.startswith("1\n2\n") and result.output.endswith("\n100000")
    saved = re.search(r"saved in (\S+)\]", result.output)[1]
    assert box.run(f"seq 100000 | cmp - {saved}").exit_code == 0


def test_flood_of_output_is_bounded(box):
    result = box.run("yes | head -c 10000000; echo end", timeout=120)
    assert len(result.text) < 30_000 and result.output.endswith("end")
    [saved] = box.folder.tmp.glob("output-*")
    assert saved.stat().st_size < 2.1e6 and "bytes were not kept" in saved.read_text()


def test_output_is_plain_text(box):
    written = r"\033[1;31mred\033[0m\033]0;title\007\r\n10%%\r100%%\n\377\000"
    assert box.run(f"printf '{written}'").output == "red\n100%\n\ufffd"


def test_cut_never_leaves_part_of_a_word():
    for shift in range(20):
        shown = output.clipped(" " * shift + "a-secret-value " * 100, "", 200)
        assert set(re.sub(r"\[.*\]", "", shown).split()) == {"a-secret-value"}


def test_git_commits_and_never_waits_for_a_person(open_box, isolation):
    box = open_box(isolation)
    made = box.run("git init -q && seq 1000 > a && git add a && git commit -qm a")
    assert made.exit_code == 0, made
    assert box.run("git commit -q --amend && git log -p").exit_code == 0
    asked = box.run("printf 'protocol=https\\nhost=example.invalid\\n' | git credential fill")
    assert asked.exit_code and "terminal prompts disabled" in asked.output


def test_reset_ends_everything_and_starts_afresh(open_box, isolation):
    box, sleep = open_box(isolation), unique_sleep()
    start(box, f"cd ~; x=1; trap '' INT; setsid {sleep} & echo ready; {sleep}")
    wait_until(lambda: running(sleep) == 2, "both to start")
    assert box.run("echo x=$x; pwd", reset=True).output == f"x=\n{box.work}"
    assert not running(sleep)


def test_running_command_can_be_ended_from_another_thread(open_box, isolation):
    box, sleep = open_box(isolation), unique_sleep()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(box.run, f"trap '' INT TERM; setsid {sleep} & {sleep}", timeout=600)
        wait_until(lambda: running(sleep) == 2, "both to start")
        box.close()
        assert not running(sleep)
        assert waiting.result(60).exit_code == 137
    with pytest.raises(SandboxFailed, match="closed"):
        box.run("true")


def test_bad_calls_are_refused_with_the_reason(box):
    assert "NUL" in box.run("a\0b").output
    assert "at most" in box.run("x" * 1_000_001).output
    assert box.run("", is_input=True, reset=True).is_error
    assert box.run("echo \ud800").output == "?"
