"""What a sandbox's programs can reach of the machine."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from slack_listener.agent import folders
from slack_listener.agent.interface import Isolation
from slack_listener.agent.sandbox import paths
from slack_listener.agent.sandbox.processes import SandboxFailed
from tests.support.listener import ROOT
from tests.support.sandboxes import running, unique_sleep
from tests.support.services import wait_until


def test_only_the_threads_own_folders_can_be_read_or_written(open_box, confinement, tmp_path):
    box, neighbour = open_box(confinement), open_box(confinement, thread="2.0")
    neighbour.run("echo PRIVATE > notes")
    box.folder.create()
    root = box.folder.root
    private = [tmp_path / ".env", root / "conversations/a", root / "sending/a", root / "marker"]
    for path in (*private, box.folder.attachments / "a"):
        path.write_text("PRIVATE")
    for path in (*private, neighbour.folder.work / "notes"):
        box.run(f"ln -sf {path} link")
        assert "PRIVATE" not in box.run(f"cat {path} link").output
        assert box.edit("view", f"{box.work}/link").is_error
        assert box.run(f"echo x > {path}").exit_code
        assert "PRIVATE" in path.read_text()
    assert box.run("cat ../attachments/a").output == "PRIVATE"
    assert box.run("touch ../attachments/b || touch ../b || touch /b || touch /dev/b").exit_code
    assert box.run("touch a ~/b $TMPDIR/c").exit_code == 0


def test_threads_have_the_same_paths_and_nothing_in_common(open_box):
    first, second = open_box(), open_box(thread="2.0")
    first.run("touch /tmp/first /dev/shm/first ~/first; sleep 300 &")
    for box in (first, second):
        assert box.run("echo $PWD $HOME $(id -un)").output == "/thread/work /thread/home agent"
    seen = second.run("ls /tmp /dev/shm ~; cat /proc/[0-9]*/comm").output
    assert "first" not in seen and "sleep" not in seen and "bash" in seen


def test_paths_from_before_the_sandbox_still_work(box):
    box.folder.create()
    (box.folder.work / "tool").write_text(f"#!/bin/sh\ncat {box.folder.tmp}/note")
    (box.folder.work / "tool").chmod(0o700)
    (box.folder.tmp / "note").write_text("found")
    assert box.run(f"{box.folder.work}/tool").output == "found"


def test_multiprocessing_and_terminals_work(open_box, isolation):
    program = "import multiprocessing as m, os; os.openpty(); print(m.Pool(2).map(abs, [-1]))"
    assert open_box(isolation).run(f"{sys.executable} -c '{program}'").output == "[1]"


def test_socket_fits_in_the_temporary_folder_whose_paths_last_between_turns(open_box, isolation):
    first = open_box(isolation)
    bind = "import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])"
    assert first.run(f"{sys.executable} -c '{bind}' $TMPDIR/{'s' * 60}").exit_code == 0
    made = first.run("mktemp").output
    first.close()
    assert not os.path.lexists(made)
    assert open_box(isolation).run(f"echo kept > {made}").exit_code == 0
    assert (first.folder.tmp / Path(made).name).read_text() == "kept\n"


def test_short_name_that_leads_elsewhere_is_not_used(open_box, tmp_path):
    first = open_box(Isolation.DECLARED)
    link = Path(first.run("echo $TMPDIR").output)
    first.close()
    link.symlink_to(tmp_path)
    try:
        assert open_box(Isolation.DECLARED).run("echo $TMPDIR").output == str(first.folder.tmp)
    finally:
        link.unlink()


def test_every_program_gets_what_was_set_for_it_and_nothing_else(open_box, isolation, monkeypatch):
    monkeypatch.setenv("UNLISTED", "the-operators")
    box = open_box(isolation, AGENT_SECRETS="KEY", KEY="s3cr3t", AGENT_ENV="CI=true,PAGER=mine")
    server = box.spawn(["env"], {"OWN": "1"})
    for listed in (box.run("sh -c env").output, server.stdout.read().decode()):
        assert {"KEY=s3cr3t", "CI=true", "PAGER=mine"} <= set(listed.split("\n"))
        assert "the-operators" not in listed
    assert "OWN=1" in listed and "s3cr3t" not in repr(box.spec)


def test_set_up_leaves_commands_no_privilege_and_no_handle_on_it(open_box, confinement):
    box = open_box(confinement, AGENT_SECRETS="KEY", KEY="s3cr3t")
    status = box.run("grep -E '^(CapPrm|CapEff|CapAmb|NoNewPrivs|Seccomp):' /proc/self/status")
    assert [int(word, 16) for word in status.output.split()[1::2]] == [0, 0, 0, 1, 2]
    assert box.run("ls /proc/self/fd").output.split() == ["0", "1", "2", "3"]
    assert "s3cr3t" not in box.run("cat /proc/$PPID/{environ,cmdline}").output
    assert box.run("head -c1 /proc/$PPID/maps || readlink /proc/$PPID/fd/0").exit_code


def test_kernel_settings_and_devices_cannot_be_changed_even_under_root(box):
    assert box.run("test -w /proc/sys/kernel/core_pattern").exit_code
    assert box.run("cat /proc/cmdline /proc/keys 2>/dev/null").output == ""
    if os.geteuid() == 0:
        assert box.run("grep ' /dev/null ' /proc/mounts").output.split()[3].startswith("ro,")
    assert box.run("echo > /dev/null").exit_code == 0


def test_sandbox_cannot_change_modes_or_use_the_machines_sockets(open_box, tmp_path, monkeypatch):
    tools = tmp_path / "tools"
    tools.mkdir(0o750)
    box = open_box(AGENT_READ_PATHS=tools)
    assert "Read-only" in box.run(f"chmod 777 {tools}").output
    assert tools.stat().st_mode & 0o777 == 0o750
    monkeypatch.chdir(tmp_path)
    abstract = f"slack-listener-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX) as named, socket.socket(socket.AF_UNIX) as unnamed:
        for server, address in ((named, "socket"), (unnamed, f"\0{abstract}")):
            server.bind(address)
            server.listen()
        for option in (f"--unix-socket {tmp_path}/socket", f"--abstract-unix-socket {abstract}"):
            assert box.run(f"curl -sm 5 {option} http://localhost").exit_code == 7


def test_private_path_inside_a_readable_folder_is_left_out(tmp_path):
    for name in ("app/.env", "app/code.py", "lib/tool"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "shortcut").symlink_to(tmp_path / "app")
    view = paths.view_of([tmp_path, tmp_path / "lib/tool"], [tmp_path / "app/.env"])
    granted = {path.relative_to(tmp_path) for path in view.readable}
    assert granted == {Path("app/code.py"), Path("lib")}
    assert view.links == {tmp_path / "shortcut": tmp_path / "app"}


def test_readable_folder_may_hold_the_settings_and_the_state(open_box, confinement, tmp_path):
    (tmp_path / ".env").write_text("PRIVATE")
    (tmp_path / "readme").write_text("readable")
    (tmp_path / "shortcut").symlink_to(".env")
    (tmp_path / "state").mkdir()
    (tmp_path / "state/state.db").write_text("PRIVATE")
    box = open_box(confinement, AGENT_READ_PATHS=tmp_path)
    read = box.run(f"cat {tmp_path}/{{readme,.env,shortcut,state/state.db}} 2>/dev/null")
    assert read.output == "readable"


def test_link_left_in_tmp_is_not_followed_when_the_next_sandbox_is_made(open_box, tmp_path):
    if not tmp_path.is_relative_to("/tmp"):
        pytest.skip("needs a test folder under /tmp")
    tools, elsewhere = tmp_path / "tools", tmp_path / "elsewhere"
    for folder in (tools, elsewhere):
        folder.mkdir()
    box = open_box(AGENT_READ_PATHS=tools)
    box.folder.create()
    (box.folder.tmp / tmp_path.parts[2]).symlink_to(f"/oldroot{elsewhere}")
    assert box.run(f"ls {tools}").exit_code == 0
    assert not list(elsewhere.iterdir())


def test_folders_that_the_agent_locked_open_again(open_box, confinement):
    first = open_box(confinement)
    first.run("chmod 0 . ~ $TMPDIR")
    first.close()
    assert open_box(confinement).run("touch a ~/a $TMPDIR/a").exit_code == 0


def test_nothing_outlives_the_process_that_opened_the_sandbox(open_box, isolation, tmp_path):
    open_box(isolation)
    sleep = unique_sleep()
    command = f"trap '' HUP INT TERM; (setsid {sleep} &); {sleep}"
    program = f"""
from pathlib import Path
from slack_listener.agent.interface import Isolation
from slack_listener.agent.sandbox.box import Sandbox
from tests.support.sandboxes import spec_in
box = Sandbox(spec_in(Path({str(tmp_path)!r}), Isolation({isolation.value!r})))
box.spawn({sleep.split()!r})
box.run({command!r}, timeout=120)
"""
    variables = {"PATH": os.environ["PATH"], "PYTHONPATH": f"{ROOT}:{ROOT / 'scripts'}"}
    with subprocess.Popen([sys.executable, "-c", program], env=variables) as owner:
        try:
            wait_until(lambda: running(sleep) == 3, "the programs to start")
        finally:
            owner.kill()
    wait_until(lambda: not running(sleep), "the programs to end")


def test_command_that_kills_all_it_can_does_not_end_the_sandbox(box):
    assert box.run("echo $PPID").output == "1"  # So the signals cannot leave its namespace.
    box.run("kill -9 1; kill -9 $$")
    assert box.run("echo alive").output == "alive"


def test_closing_leaves_no_descriptor_open(open_box, isolation):
    before = len(list(Path("/proc/self/fd").iterdir()))
    box = open_box(isolation)
    box.run("sleep 300 &")
    box.spawn(["cat"])
    box.edit("view", box.work)
    box.close()
    wait_until(lambda: len(list(Path("/proc/self/fd").iterdir())) <= before, "them to close")


def test_sandbox_that_cannot_start_says_why(box):
    box.folder.create()
    folders.remove(box.folder.home)
    box.folder.home.touch()
    with pytest.raises(SandboxFailed, match="home"):
        box.run("true")


def test_server_outlives_a_reset_and_a_missing_one_says_so(open_box, isolation):
    box = open_box(isolation)
    server, missing = box.spawn(["cat"]), box.spawn(["no-such-program"])
    box.run("true")
    box.run("", reset=True)
    server.stdin.write(b"echo\n")
    assert server.stdout.readline() == b"echo\n"
    assert missing.wait(60) == 127 and "not found" in missing.errors()
    server.close()
    assert server.wait(0) == 137
