"""The built wheel, installed outside the checkout. Its dependencies are borrowed, not fetched."""

import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.listener import ROOT

pytestmark = pytest.mark.xdist_group("wheel")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    venv.create(folder / "venv", symlinks=True)
    install = [sys.executable, "-m", "uv", "pip", "install", "--offline", "--no-deps", "--no-cache"]
    subprocess.run([*install, "--python", folder / "venv", *folder.glob("*.whl")], check=True)
    packages = next(folder.glob("venv/lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "venv" / "bin" / "slack-listener"


@pytest.fixture
def installed(program, listener):
    def run(*arguments, env):
        command = [program, *arguments]
        return subprocess.run(command, env=env, cwd=listener.folder, capture_output=True, text=True)

    return run


def test_demo_answers_follows_up_and_leaves_the_real_listener_alone(installed, listener, slack):
    (temporary := listener.folder / "tmp").mkdir()
    ran = installed("demo", env=listener.env | {"TMPDIR": str(temporary), "COLUMNS": "200"})

    assert (ran.returncode, ran.stderr) == (0, "")
    position = 0
    for expected in (
        "Simulated: Slack, the model",
        "✓ Find where coupons apply",
        "Fixed, in pull request #1.",
        "A $250 order now comes to $225",
        "sh deploy.sh staging",
        "Approved by @you",
        "The test passes, and is in pull request #1",
        "Draft pull request #1: Take a coupon off as a percentage",
        "Requested by you in Slack",
        "commit: Test a coupon",
    ):
        position = ran.stdout.index(expected, position)
    assert "#2" not in ran.stdout
    assert (slack.calls, listener.model.prompts) == ([], [])
    assert not listener.state_dir.exists()
    assert list(temporary.iterdir()) == []


def test_cron_line_answers_from_the_settings_that_init_saved(installed, program, listener):
    del listener.env["SLACK_LISTENER_ENV_FILE"]
    bare = {"HOME": listener.env["HOME"], "PATH": "/usr/bin:/bin"}
    assert installed("init", "--no-input", env=listener.env).returncode == 0
    line = installed("cron", env=bare).stdout
    assert f"{listener.env['HOME']}/.config/slack-listener/.env {program.parent}/python" in line

    asked = listener.ask()
    tick = subprocess.run(
        line.removeprefix("* * * * * "), shell=True, env=bare, capture_output=True
    )
    assert (tick.returncode, tick.stdout, tick.stderr) == (0, b"", b"")
    assert listener.answers(asked) == ["The answer."]
