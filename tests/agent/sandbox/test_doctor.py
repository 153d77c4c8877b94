"""What `doctor` and `status` say of confinement."""

from types import SimpleNamespace

import pytest

from slack_listener.agent.sandbox import bubblewrap, landlock, probe
from slack_listener.cli.checks import sandbox
from slack_listener.settings import load


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs the check on a machine whose bubblewrap is this script, or is missing."""
    monkeypatch.setattr(probe, "_best_available", probe._best_available.__wrapped__)
    monkeypatch.setattr(sandbox, "_CONTAINER_MARKS", [tmp_path / "container"])
    monkeypatch.setattr(sandbox, "_APPARMOR_SWITCH", tmp_path / "apparmor")
    monkeypatch.setenv("PATH", str(tmp_path))

    def run(script, has_landlock=True, **variables):
        for name in ("bwrap", "dnf"):
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}")
            (tmp_path / name).chmod(0o755)
        monkeypatch.setattr(bubblewrap, "_program", lambda: script and str(tmp_path / "bwrap"))
        monkeypatch.setattr(landlock, "is_available", lambda: has_landlock)
        settings = load({"SLACK_LISTENER_ENV_FILE": str(tmp_path / ".env"), **variables})
        found = sandbox.confinement(SimpleNamespace(settings=settings, deployed=False))
        return "\n".join(f"{each.level} {each.text}" for each in found)

    return run


def test_working_bubblewrap_is_named(check):
    assert check("true").startswith("ok bubblewrap")
    assert "warn AGENT_READ_PATHS" in check("true", AGENT_READ_PATHS="missing")


def test_missing_bubblewrap_gets_this_systems_command(check):
    said = check("", AGENT_NETWORK="pypi.org")
    assert said.startswith("warn Landlock") and "sudo dnf install bubblewrap" in said
    assert "AGENT_NETWORK has no effect" in said
    assert "every action waits" in check("", has_landlock=False)


def test_bubblewrap_that_cannot_start_gets_its_obstacles_remedy(check, tmp_path):
    refusing = "echo 'bwrap: loopback: Failed RTM_NEWADDR' >&2; exit 1"
    assert "RTM_NEWADDR" in check(refusing) and "max_user_namespaces" in check(refusing)
    (tmp_path / "apparmor").write_text("1\n")
    assert "apparmor_parser -r" in check(refusing)
    (tmp_path / "container").touch()
    assert "A container refuses" in check(refusing)


def test_what_the_operator_chose_is_said_back(check):
    assert check("true", AGENT_CONFINEMENT="off").startswith("warn Off")
    assert "waits for approval" in check("true", AGENT_BACKEND="server")
    own_server = {"AGENT_BACKEND": "server", "AGENT_SERVER_URLS": "http://127.0.0.1:1"}
    assert check("true", **own_server).startswith("ok left to the agent-server")
