"""The skill and the plugin, as the SDK loads them, and everything that they quote."""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest
import skills_ref

import slack_listener
from slack_listener.settings import DEFINITIONS

ROOT = Path(__file__).parents[1]
SKILL = ROOT / "skills" / "slack-channel-listener"
PLUGIN = ROOT / "plugins" / "slack-reply"
DOCS = [ROOT / "docs" / name for name in ("runner.md", "upgrading.md")]
PAGES = sorted([*SKILL.rglob("*.md"), *PLUGIN.glob("commands/*.md"), *DOCS])
COMMANDS = ["deploy", "explain", "setup", "status", "usage"]

pytestmark = pytest.mark.xdist_group("runner")  # where the SDK is imported already


def quoted(pattern):
    found = {each for page in PAGES for each in re.findall(pattern, page.read_text(), re.MULTILINE)}
    assert found
    return sorted(found)


def test_skill_loads_whole():
    from openhands.sdk.skills import Skill

    skill = Skill.load(SKILL / "SKILL.md", strict=True)
    assert skill.name == "slack-channel-listener"
    assert skill.description.endswith("did not answer.")
    assert sorted(skill.resources.references) == ["operating.md", "push.md", "settings.md"]
    assert skills_ref.validate(SKILL) == []


def test_plugin_loads_with_its_own_manifest_and_every_command():
    from openhands.sdk.plugin import Plugin

    plugin = Plugin.load(PLUGIN)
    version = slack_listener.__version__
    assert (plugin.name, plugin.version) == ("slack-reply", version)
    assert sorted(command.name for command in plugin.commands) == COMMANDS
    assert all(each.description and "$ARGUMENTS" in each.content for each in plugin.commands)
    assert set(quoted(r"/slack-reply:(\w+)")) <= set(COMMANDS)
    for alias in (".claude-plugin", ".codex-plugin"):
        assert (PLUGIN / alias).resolve() == (PLUGIN / ".plugin").resolve()


def test_everything_in_the_marketplace_loads():
    from openhands.sdk.marketplace import Marketplace
    from openhands.sdk.plugin import Plugin

    entries = Marketplace.load(ROOT).plugins
    plugins = {entry.name: Plugin.load(ROOT / entry.source) for entry in entries}
    assert {name: sorted(s.name for s in plugins[name].get_all_skills()) for name in plugins} == {
        "slack-reply": [f"slack-reply:{command}" for command in COMMANDS],
        "slack-channel-listener": ["slack-channel-listener"],
    }


@functools.cache
def help_text(venv, *verb):
    environment = {"PATH": os.environ["PATH"], "SLACK_LISTENER_VENV": str(venv)}
    command = [ROOT / "run.sh", *verb, "--help"]
    return subprocess.check_output(command, env=environment, text=True)


@pytest.mark.parametrize("command", quoted(r"(?:^|`)(?:slack-listener|(?:\./)?run\.sh) ([^`\n#]+)"))
def test_quoted_command_and_its_options_exist(command, installed_venv):
    first, *_ = words = command.split()
    verb = [] if first.startswith("-") else [first]
    text = help_text(installed_venv, *verb)
    assert all(re.search(rf"usage: \S+ {each}\b", text) for each in verb if each[-3:] != ".py")
    for option in (word for word in words if word.startswith("--")):
        assert re.search(rf"{option}\b(?!-)", text)


def test_quoted_settings_exist():
    known = {each.variable for each in DEFINITIONS.values()}
    deploy_only = {"SLACK_SIGNING_SECRET", "AGENT_SERVER_URL", "SLACK_LISTENER_VENV"}
    assert set(quoted(r"\b(?:SLACK|AGENT)_[A-Z_]+")) <= known | deploy_only


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
