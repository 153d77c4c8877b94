import json
import random
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from slack_listener.cli import package
from slack_listener.errors import SetupError
from slack_listener.settings import load, variables

ROOT = Path(__file__).parents[2]


@pytest.fixture
def packaged(verb, tmp_path):
    """Package, unpack, and return the folder."""

    def run(**settings):
        verb(package, "--output", str(tmp_path / "listener.tar.gz"), **settings)
        with tarfile.open(tmp_path / "listener.tar.gz") as tar:
            tar.extractall(tmp_path / "unpacked", filter="data")
        return tmp_path / "unpacked"

    return run


def settings_in(folder, **secrets):
    return load(variables({"SLACK_LISTENER_ENV_FILE": str(folder / ".env"), **secrets}))


def everything_in(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file()).decode()


def skill(folder):
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text(f"About {folder.name}")
    return folder


def test_settings_arrive_as_they_were_typed(packaged):
    instructions = "Say \"hi\" to $USER and ${HOME},\nnever C:\\new # or 'this'"
    folder = packaged(
        SLACK_CHANNEL_IDS="#ops, #dev", AGENT_INSTRUCTIONS=instructions, LLM_MAX_OUTPUT_TOKENS="99"
    )
    settings = settings_in(folder)
    assert settings.channels == ("#ops", "#dev")
    assert settings.instructions == instructions
    assert settings.llm == {"LLM_MAX_OUTPUT_TOKENS": "99"}


def test_secrets_and_this_machines_settings_stay_behind(packaged):
    private = {
        "SLACK_BOT_TOKEN": "xoxb-private-value",
        "SLACK_SIGNING_SECRET": "private-value",
        "SLACK_HEARTBEAT_URL": "https://monitor.example/private-value",
        "SLACK_STATE_DIR": "/srv/private-value",
        "LLM_API_KEY": "private-value",
        "LLM_AWS_SECRET_ACCESS_KEY": "private-value",
        "AUTOMATION_API_KEY": "private-value",
        "WIKI": "private-value",
        "UNRELATED": "private-value",
    }
    assert "private-value" not in everything_in(packaged(AGENT_SECRETS="WIKI", **private))


def test_channel_file_and_skills_travel_without_comments_or_hidden_files(packaged, tmp_path):
    (skill(tmp_path / "shared" / "triage") / ".env").write_text("private-value")
    skill(tmp_path / "house-style")
    (tmp_path / "config").mkdir()
    (tmp_path / "config" / "ops.toml").write_text("""
        # The old password was private-value.
        [channels."#ops"]
        skills = ["../shared/triage"]
        require_trigger = true
        instructions = "Be \\"brief\\" 🙂"
        [channels."#ops".mcp_servers.wiki]
        url = "https://wiki.example/mcp"
        headers = { Authorization = "Bearer ${WIKI}" }
    """)
    folder = packaged(
        SLACK_LISTENER_CONFIG="config/ops.toml", AGENT_SKILLS="house-style", AGENT_SECRETS="WIKI"
    )
    settings = settings_in(folder)
    ops = settings.for_channel("C1", "ops")
    assert (settings.skills, ops.skills) == (
        (folder / "skills/house-style",),
        (folder / "skills/triage",),
    )
    assert (ops.require_trigger, ops.instructions) == (True, 'Be "brief" 🙂')
    assert ops.mcp_servers["wiki"]["headers"] == {"Authorization": "Bearer ${WIKI}"}
    assert "private-value" not in everything_in(folder)


@pytest.mark.parametrize(
    "settings",
    [
        {"AGENT_INSTRUCTIONS": "Log in with hunter2-hunter2", "LLM_API_KEY": "hunter2-hunter2"},
        {"AGENT_INSTRUCTIONS": "Push with ghp_hunter2hunter2hunter2"},
        {"LLM_BASE_URL": "https://user:hunter2@proxy.example"},
        *(
            {"AGENT_MCP_SERVERS": json.dumps({"wiki": server})}
            for server in (
                {"headers": {"Authorization": "Bearer hunter2"}},
                {"env": {"WIKI_API_KEY": "hunter2"}},
                {"args": ["--api-token", "hunter2"]},
                {"url": "https://wiki.example/mcp?key=hunter2"},
            )
        ),
    ],
)
def test_literal_secret_is_refused_without_being_shown(packaged, settings):
    with pytest.raises(SetupError, match="There is a secret in") as refusal:
        packaged(**settings)
    assert "hunter2" not in str(refusal.value)


def test_skill_cannot_carry_off_a_file_from_outside(packaged, tmp_path):
    (skill(tmp_path / "triage") / "notes").symlink_to(tmp_path / ".env")
    with pytest.raises(SetupError, match="links out of"):
        packaged(AGENT_SKILLS="triage")


def test_tarball_past_the_runners_limit_names_the_cause(packaged, tmp_path):
    (skill(tmp_path / "triage") / "video").write_bytes(random.Random(0).randbytes(1_100_000))
    with pytest.raises(SetupError, match="skills/triage/video"):
        packaged(AGENT_SKILLS="triage")


def test_installed_wheel_packages_the_same_bytes_as_the_checkout(verb, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    subprocess.run(
        [sys.executable, "-m", "slack_listener", "package", "--output", tmp_path / "wheel.tgz"],
        cwd=tmp_path / "site",
        env={"HOME": str(tmp_path)},
        check=True,
    )
    verb(package, "--output", str(tmp_path / "checkout.tgz"))
    assert (tmp_path / "wheel.tgz").read_bytes() == (tmp_path / "checkout.tgz").read_bytes()
    with tarfile.open(tmp_path / "wheel.tgz") as tar:
        assert tar.getmember("setup.sh").mode == tar.getmember("run.sh").mode == 0o755
