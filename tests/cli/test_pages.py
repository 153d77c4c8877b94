"""The generated pages are current, and the written ones quote what exists."""

import re
import shlex
from xml.etree import ElementTree

import pytest

from docs import generate
from slack_listener.cli.demo import story
from slack_listener.settings import DEFINITIONS, load
from slack_listener.settings.sources import read_env_file
from tests.support.listener import ROOT

NAMES = ("first-answer", "operating", "pull-requests", "running")
PAGES = [ROOT / "docs" / f"{name}.md" for name in NAMES]


@pytest.mark.parametrize("path", generate.settings_files())
def test_generated_page_is_current(path):
    assert (ROOT / path).read_text() == generate.settings_files()[path], "Run: ./run.sh docs"


def test_uncommenting_the_example_changes_nothing(tmp_path):
    file = tmp_path / ".env"
    file.write_text(re.sub(r"^#(?=\w)", "", (ROOT / ".env.example").read_text(), flags=re.M))
    found = read_env_file(file)
    assert found.keys() >= {each.variable for each in DEFINITIONS.values()}
    assert load({name: value for name, value in found.items() if value}) == load({})


def test_example_of_settings_by_channel_loads(tmp_path):
    (tmp_path / "channels.toml").write_text(generate.INTRODUCTION.split("```")[1][len("toml") :])
    settings = load({"SLACK_LISTENER_CONFIG": str(tmp_path / "channels.toml")})
    assert settings.for_channel("C1", "ops").approval == "always"


def test_picture_shows_todays_demo_and_fetches_nothing():
    svg = (ROOT / "docs" / "demo.svg").read_text()
    words = " ".join("".join(ElementTree.fromstring(svg).itertext()).split())
    assert story.REQUEST in words, "Run: ./run.sh docs demo"
    assert story.FOLLOW_UP in words
    assert re.findall(r"https?://[^\"]+", svg) == ["http://www.w3.org/2000/svg"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_quotes_real_commands_and_settings(cli, page):
    text = page.read_text()
    commands = re.findall(r"(?:^|`)\./run\.sh ([^`\n]+)", text, re.M)
    assert commands
    for command in commands:
        first, *_ = words = shlex.split(command, comments=True)
        usage = cli(first, "--help")
        assert usage.code == 0
        assert all(word in usage.out for word in words if word.startswith("--"))
    known = {each.variable for each in DEFINITIONS.values()}
    known |= {"SLACK_LISTENER_ENV_FILE", "SLACK_LISTENER_VENV"}
    assert set(re.findall(r"\b(?:SLACK|AGENT)_[A-Z_]+", text)) <= known
