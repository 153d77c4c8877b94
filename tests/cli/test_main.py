import subprocess
import sys

import pytest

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
        (["stats"], "invalid choice"),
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
