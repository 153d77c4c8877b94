import subprocess
import sys

import pytest

from slack_listener import __version__
from slack_listener.cli.main import VERBS
from tests.support.listener import ROOT


def test_help_names_every_verb_and_each_has_its_own(cli):
    overview = cli("--help").out
    assert "--dry-run [--since 24h]" in overview
    for verb in VERBS:
        assert f"\n    {verb} " in overview
        assert cli(verb, "--help").out.startswith(f"usage: slack-listener {verb} ")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["stats"], "maybe you meant 'status'"),
        (["explain", "C0123"], "Copy link"),
        (["--dry-run", "--since", "24"], "with its unit"),
        (["--dry-run", "--since", "2 moons"], "with its unit"),
        (["manifest", "--name", "x" * 36], "1 to 35"),
    ],
)
def test_mistake_on_the_command_line_exits_2(cli, arguments, complaint):
    ran = cli(*arguments)
    assert ran.code == 2
    assert complaint in ran.errors


def test_version_is_the_changelogs_newest(cli):
    assert cli("--version")[:2] == (0, f"slack-listener {__version__}\n")
    assert f"## {__version__}" in (ROOT / "CHANGELOG.md").read_text()


@pytest.mark.parametrize("arguments", [[], ["demo"], ["init"], ["doctor"], ["listen"], ["status"]])
def test_mac_is_pointed_to_the_container(cli, slack, monkeypatch, arguments):
    monkeypatch.setattr(sys, "platform", "darwin")
    ran = cli(*arguments)
    assert (ran.code, slack.calls) == (1, [])
    assert "needs Linux, and this is macOS" in ran.errors
    assert "docker build" in ran.errors


def test_mac_can_do_what_needs_no_sandbox(cli, monkeypatch):
    cli("--help")  # Libraries choose their code by the platform as they are imported.
    monkeypatch.setattr(sys, "platform", "darwin")
    assert cli("manifest", SLACK_BOT_TOKEN="").code == cli("init", "--help").code == 0
    assert cli("cron", AGENT_BACKEND="server").code == 0
    assert "Set AUTOMATION_API_URL" in cli("status", "--deployed").errors


def test_bad_setting_is_named_without_a_traceback(cli):
    ran = cli("status", SLACK_REPLY_MODE="loud")
    assert (ran.code, ran.out) == (1, "")
    assert "SLACK_REPLY_MODE: expected one of" in ran.errors


def test_status_loads_nothing_heavy(listener):
    program = (
        "import sys; from slack_listener.cli.main import main; main(['status']);"
        "print('loaded:', *{'rich', 'requests', 'openhands'} & set(sys.modules))"
    )
    out = subprocess.check_output(
        [sys.executable, "-c", program], env=listener.env, cwd=ROOT / "scripts", text=True
    )
    assert out.endswith("never\n", 0, out.index("\nNeeds attention"))
    assert out.endswith("loaded:\n")
