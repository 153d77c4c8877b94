"""Root passes every check of permissions, so under root the tests also run as another user."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from slack_listener.agent.sandbox import bubblewrap
from tests.support.listener import ROOT

FILES = (
    "test_folders.py",
    "sandbox/test_reach.py",
    "sandbox/test_caps.py",
    "sandbox/test_proxy.py",
    "checkout/test_changes.py::test_work_can_be_read_while_a_command_runs",
    "checkout/test_setup.py::test_threads_start_from_one_set_up_at_the_head_and_share_nothing",
)
NOBODY = 65534


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as an ordinary user")
def test_sandbox_holds_for_an_ordinary_user():
    if bubblewrap.obstacle():
        pytest.skip(bubblewrap.obstacle())
    # These may be in a home that only root can enter, so they are shown in an empty one.
    needed = {Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve(), ROOT}
    view = ["--dev-bind", "/", "/", "--tmpfs", Path.home(), "--perms", "1777", "--tmpfs", "/tmp"]
    for path in sorted(needed):
        view += ["--dir", path, "--ro-bind", path, path]
    become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    tests = [ROOT / "tests/agent" / name for name in FILES]
    ran = subprocess.run(
        [
            "bwrap",
            *view,
            "--chdir",
            "/tmp",
            *become,
            sys.executable,
            "-m",
            "pytest",
            "-qrs",
            *tests,
        ],
        env={"PATH": "/usr/bin:/bin", "HOME": "/tmp/home", "PYTEST_ADDOPTS": "-p no:cacheprovider"},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    if "skipped" in ran.stdout:
        pytest.skip(ran.stdout)
