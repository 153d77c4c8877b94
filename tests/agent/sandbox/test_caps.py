"""The caps on memory, processes and disk. Every loop here has an end of its own."""

import os
import subprocess
import sys

import pytest

from slack_listener.agent.interface import Isolation
from slack_listener.agent.sandbox.box import Sandbox
from tests.support.listener import ROOT
from tests.support.sandboxes import running, spec_in, unique_sleep
from tests.support.services import wait_until


def holding(megabytes, then="time.sleep(120)"):
    return f"{sys.executable} -c 'import os, time; held = b\"x\" * {megabytes}_000_000; {then}'"


def test_command_past_the_memory_cap_is_ended_and_others_carry_on(open_box, isolation):
    box, other = (open_box(isolation, thread=ts, AGENT_MEMORY_MB=80) for ts in ("1.0", "2.0"))
    other.run("kept=yes")
    server = box.spawn(["cat"])
    result = box.run(f"{holding(50)} & {holding(50)}", timeout=100)
    assert result.exit_code == 137 and "80 MB of memory (AGENT_MEMORY_MB)" in result.text
    assert box.run("echo next").output == "next"
    assert len(box.limits) == 1 and "AGENT_MEMORY_MB" in box.limits[0]
    assert (other.run("echo $kept").output, other.limits, server.wait(0)) == ("yes", [], None)


def test_memory_that_is_shared_or_only_reserved_is_not_held_against_a_thread(open_box):
    box = open_box(AGENT_MEMORY_MB=120)
    then = "import mmap; m = mmap.mmap(-1, 10**9); os.fork(); os.fork(); time.sleep(0.5)"
    assert (box.run(holding(50, then), timeout=100).exit_code, box.limits) == (0, [])


def test_server_past_the_memory_cap_is_ended_too(open_box):
    server = open_box(AGENT_MEMORY_MB=40).spawn(["sh", "-c", holding(60)])
    assert server.wait(100) == 137


def test_command_past_the_process_cap_is_ended(open_box, isolation):
    box, sleep = open_box(isolation, AGENT_MAX_PROCESSES=20), unique_sleep()
    result = box.run(f"for _ in $(seq 40); do (setsid {sleep} &); done; {sleep}", timeout=100)
    assert result.exit_code == 137 and "AGENT_MAX_PROCESSES" in result.text
    assert not running(sleep)


@pytest.mark.parametrize("place", [".", "~", "/tmp", "/dev/shm"])
def test_thread_past_its_disk_cap_can_delete_but_not_write(open_box, place):
    box = open_box(AGENT_DISK_MB=5)
    fill = f"for n in 1 2 3 4; do head -c 3M /dev/zero > {place}/big$n; done; sleep 100"
    result = box.run(f"echo kept > note; {fill}", timeout=100)
    assert result.exit_code == 137 and "5 MB (AGENT_DISK_MB)" in result.text
    refused = box.run("head -c 1M /dev/zero > more")
    assert refused.exit_code and "free some space" in refused.text
    assert box.edit("str_replace", "/thread/work/note", old_str="kept", new_str="lost").is_error
    assert box.run(f"rm {place}/big*").exit_code == 0
    assert box.run("head -c 1M /dev/zero > more && cat note").output == "kept"
    assert len(box.limits) == 1


def test_one_file_cannot_pass_the_cap_however_fast_it_is_made(open_box):
    box = open_box(AGENT_DISK_MB=5)
    assert box.run("fallocate -l 4M quick").exit_code
    assert box.run("head -c 30M /dev/zero > big").exit_code
    assert (box.folder.work / "big").stat().st_size < 6e6
    wait_until(lambda: box.limits, "the thread to be told")


def test_files_without_a_name_count(open_box):
    box = open_box(AGENT_DISK_MB=5)
    fill = "exec 5>a 6>b; rm a b; head -c 4M /dev/zero >&5; head -c 4M /dev/zero >&6; sleep 100"
    assert "AGENT_DISK_MB" in box.run(fill, timeout=100).text


def test_thread_that_starts_past_its_cap_can_still_clean_up(open_box):
    box = open_box(AGENT_DISK_MB=1)
    box.folder.create()
    (box.folder.work / "big").write_bytes(bytes(3_000_000))
    assert box.run("sleep 0.3; rm big").exit_code == 0
    assert box.run("echo written > a; cat a").output == "written"


def fill_a_small_file_system(folder):
    """The body of the next test. It runs where `folder` is a file system of 200 MB."""
    limits = []
    greedy = Sandbox(spec_in(folder, Isolation.LANDLOCK, "1.0"), on_limit=limits.append)
    quiet = Sandbox(spec_in(folder, Isolation.LANDLOCK, "2.0"))
    quiet.run("sleep 300 &")
    fill = "for n in $(seq 150); do head -c 2M /dev/zero > $RANDOM$n; done; sleep 100"
    assert "nearly full" in greedy.run(fill, timeout=100).text
    for _ in range(3):
        greedy.run(fill.removesuffix("; sleep 100"), timeout=100)
    (folder / "state/state.db").write_bytes(bytes(1_000_000))
    assert quiet.run("kill -0 $!").exit_code == 0
    greedy.run("rm *")
    assert greedy.run("echo a > a").exit_code == quiet.run("echo a > a").exit_code == 0
    assert len(limits) == 1


def test_no_thread_takes_the_last_space_of_the_states_file_system(open_box, tmp_path):
    open_box(Isolation.SANDBOX), open_box(Isolation.LANDLOCK)
    own_disk = ["bwrap", "--dev-bind", "/", "/", "--size", "200000000", "--tmpfs", tmp_path]
    program = (
        "import pathlib, sys; from tests.agent.sandbox.test_caps import fill_a_small_file_system;"
        "fill_a_small_file_system(pathlib.Path(sys.argv[1]))"
    )
    variables = {"PATH": os.environ["PATH"], "PYTHONPATH": f"{ROOT}:{ROOT / 'scripts'}"}
    subprocess.run([*own_disk, sys.executable, "-c", program, tmp_path], env=variables, check=True)
