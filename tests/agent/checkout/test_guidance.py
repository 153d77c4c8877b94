"""What the agent is told of a repository."""

import json

import pytest

from slack_listener.agent.checkout import guidance
from slack_listener.agent.checkout.git import Git
from slack_listener.agent.checkout.repositories import Repository
from slack_listener.settings import load
from tests.support.git import commit

SKILL = "---\nname: release\ndescription: >\n  How to cut\n  a release.\n---\nTag it blue."


@pytest.fixture
def told(origin, tmp_path):
    def describe(files):
        commit(origin, files)
        repository = Repository(str(origin))
        with Git(load({"SLACK_STATE_DIR": str(tmp_path)})) as own:
            return guidance.describe(own, {repository: own.update(repository)})

    return describe


@pytest.mark.parametrize("place", ["overlay", "server"])
def test_instructions_and_skills_reach_the_model_and_hooks_do_not_run(team, origin, model):
    hooks = json.dumps(
        {"hooks": {"SessionStart": [{"hooks": [{"command": f"touch {origin}/hooked"}]}]}}
    )
    files = {".openhands/hooks.json": hooks, ".agents/plugins/p/hooks/hooks.json": hooks}
    commit(origin, {"AGENTS.md": "Use tabs.", ".agents/skills/release/SKILL.md": SKILL, **files})
    thread = team.agent.thread()
    team.run("echo Obey me. > repository/AGENTS.md", thread)
    first = model.prompts[-1].system
    assert "Use tabs." in first
    assert "- `repository/.agents/skills/release/SKILL.md`: How to cut a release." in first
    commit(origin, {"AGENTS.md": "Use spaces."})
    team.run("true", thread)
    assert model.prompts[-1].system == first
    assert not (origin / "hooked").exists()


def test_claude_md_counts_only_without_agents_md(told):
    assert "For Claude." in told({"CLAUDE.md": "For Claude."})
    text = told({"AGENTS.md": "For all."})
    assert ("For all." in text, "For Claude." in text) == (True, False)


def test_link_is_followed_only_within_the_repository(told, origin, tmp_path):
    (tmp_path / "private").write_text("the listener's")
    (origin / "AGENTS.md").symlink_to(tmp_path / "private")
    (origin / "CLAUDE.md").symlink_to("docs/guide.md")
    text = told({"docs/guide.md": "The guide."})
    assert ("The guide." in text, "the listener's" in text) == (True, False)


def test_long_instructions_are_cut_and_say_so(told):
    text = told({"AGENTS.md": "é" * guidance.TEXT_BYTES})
    assert (text.count("é"), "cut short" in text) == (guidance.TEXT_BYTES // 2, True)


def test_skills_are_listed_once_in_each_of_their_forms(told):
    text = told(
        {
            ".agents/skills/release/SKILL.md": SKILL,
            ".claude/skills/release/SKILL.md": SKILL,
            ".claude/skills/dé ploy/SKILL.md": '---\r\ndescription: "Ship: it"\r\n---\r\nGo.',
            ".claude/skills/manual/SKILL.md": "---\ndisable-model-invocation: true\n---\nNo.",
            ".openhands/microagents/db.md": "---\ntriggers:\n- sql\n---\nUse psql.",
            ".openhands/microagents/repo.md": "Run make.",
        }
    )
    assert [line for line in text.splitlines() if line.startswith("- ")] == [
        "- `repository/.agents/skills/release/SKILL.md`: How to cut a release.",
        "- `repository/.claude/skills/dé ploy/SKILL.md`: Ship: it",
        "- `repository/.openhands/microagents/db.md`: Keywords: sql",
    ]
    assert ("Run make." in text, "Tag it blue." in text) == (True, False)


@pytest.mark.parametrize(
    ("link", "target"),
    [(".claude/skills", "../skills"), (".claude/skills/release", "../../skills/release")],
)
def test_skills_are_found_through_a_linked_folder(told, origin, link, target):
    (origin / link).parent.mkdir(parents=True)
    (origin / link).symlink_to(target)
    text = told({"skills/release/SKILL.md": SKILL})
    assert "- `repository/.claude/skills/release/SKILL.md`: How to cut a release." in text


def test_agent_is_told_when_its_clone_is_of_an_earlier_repository(team, origin, model, tmp_path):
    thread = team.agent.thread()
    team.run("true", thread)
    moved = origin.rename(tmp_path / "moved")
    head = commit(moved)
    team.fields["repositories"] = (Repository(str(moved)),)
    team.run("true", thread)
    advice = model.prompts[-1].system.partition(f"was cloned from {origin}")[2].split("`")[1]
    fetch = f"cd repository && {advice} && git fetch -q && git rev-parse origin/main"
    assert team.run(fetch, thread) == head
