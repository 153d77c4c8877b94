import uuid

import pytest


@pytest.fixture
def name(runner, listener, cli):
    """A deployed listener's. None of its secrets is on this machine."""
    name = f"doctor-{uuid.uuid4().hex[:8]}"
    for secret in ("SLACK_BOT_TOKEN", "LLM_API_KEY"):
        del listener.env[secret]
    listener.env |= {
        "AUTOMATION_API_URL": runner.url,
        "AUTOMATION_API_KEY": runner.key,
        "AGENT_SERVER_URL": runner.agent_url,
        "SESSION_API_KEY": runner.agent_key,
        "AGENT_SECRETS": "DOCTOR_KEY",
        "AGENT_SETUP": "true",
    }
    runner.agent.set_secret("SLACK_BOT_TOKEN", listener.slack.bot_token)
    runner.agent.set_secret("DOCTOR_KEY", "on-the-platform")
    assert cli("deploy", "--name", name, "--alongside", "--schedule", "0 0 1 7 *").code == 0
    yield name
    cli("undeploy", "--name", name)


@pytest.mark.parametrize("backend", ["embedded", "server"])
def test_secrets_on_the_platform_pass(name, cli, model, backend):
    for arguments in ([], ["--deployed", name]):
        ran = cli("doctor", *arguments, AGENT_BACKEND=backend)
        assert ran.code == 0, ran.out
        assert "the platform has DOCTOR_KEY, SLACK_BOT_TOKEN" in ran.out
    assert model.prompts == []


def test_secret_that_the_platform_lacks_fails(name, doctor):
    assert "The platform lacks OTHER_KEY." in doctor(AGENT_SECRETS="OTHER_KEY")


def test_platform_that_refuses_this_machine_is_only_warned_of(name, doctor):
    assert "secrets were not checked" in doctor("warn", SESSION_API_KEY="wrong-key")
