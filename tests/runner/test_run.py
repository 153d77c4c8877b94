"""A run's view of its platform: local on the real services, cloud on a stand-in."""

import json
import os
import subprocess
import sys
import time

import pytest

from slack_listener.errors import SetupError
from slack_listener.runner import current_run
from slack_listener.runner.platform import CloudPlatform
from tests.support.cloud import API_KEY, SESSION_KEY, Cloud
from tests.support.http import http_server
from tests.support.webhook import event_callback


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cloud = Cloud()
    with http_server(cloud.respond) as url:
        cloud.url = url
        cloud.run = lambda **more: current_run(cloud.environment(url) | more)
        yield cloud


@pytest.fixture
def local_run(runner, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    environment = {
        "AGENT_SERVER_URL": runner.agent_url,
        "SESSION_API_KEY": runner.agent_key,
        "AUTOMATION_CALLBACK_API_KEY": runner.key,
        "AUTOMATION_CALLBACK_URL": f"{runner.url}/v1/runs/1/complete",
        "AUTOMATION_API_URL": runner.url,
        "AUTOMATION_RUN_ID": "1",
    }
    return lambda **more: current_run(environment | more)


def test_outside_a_run_nothing_heavy_is_imported():
    program = (
        "import sys; from slack_listener.runner import current_run;"
        "assert current_run({}) is None and 'requests' not in sys.modules"
    )
    environment = {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


def test_local_secrets_come_from_the_agent_server(runner, local_run):
    runner.agent.set_secret("WIKI_TOKEN", "pässword")
    assert local_run().environment(["WIKI_TOKEN", "ABSENT"]) == {"WIKI_TOKEN": "pässword"}
    with pytest.raises(SetupError, match="SESSION_API_KEY"):
        local_run(SESSION_API_KEY="wrong").environment(["WIKI_TOKEN"])


def test_local_profile_becomes_the_same_model_in_the_sdk(runner, local_run, monkeypatch):
    from openhands.sdk import LLM

    model = {"model": "openai/small", "temperature": 0.5, "extra_headers": {"X-Team": "ops"}}
    runner.agent.call("POST", "/api/profiles/small", json={"llm": model | {"api_key": "the-key"}})
    for name, value in local_run(AUTOMATION_MODEL="small").model_environment().items():
        monkeypatch.setenv(name, value)
    assert LLM.load_from_env().model_dump() == LLM(**model, api_key="the-key").model_dump()
    with pytest.raises(SetupError, match="no model profile 'absent'"):
        local_run(AUTOMATION_MODEL="absent").model_environment()


def test_local_model_is_the_platforms_own_without_a_profile(runner, local_run):
    model = {"model": "openai/usual", "api_key": "usual-key"}
    runner.agent.call("PATCH", "/api/settings", json={"agent_settings_diff": {"llm": model}})
    found = local_run().model_environment()
    assert (found["LLM_MODEL"], found["LLM_API_KEY"]) == ("openai/usual", "usual-key")


def test_local_deadline_follows_the_automations_timeout(runner, local_run):
    run = local_run(AUTOMATION_ID=runner.new_automation(timeout=900))
    assert run.deadline == pytest.approx(time.time() + 900, abs=30)


def test_set_up_time_counts_toward_the_deadline(cloud, tmp_path, monkeypatch):
    (tmp_path / "setup.sh").touch()
    unpacked_at = time.time()
    monkeypatch.setattr(time, "time", lambda: unpacked_at + 100)
    cloud.timeout = 300
    assert cloud.run().deadline == pytest.approx(unpacked_at + 300, abs=30)


def test_cloud_secrets_survive_a_passing_fault(cloud):
    cloud.secrets = {"SLACK_BOT_TOKEN": "xoxb-1"}
    cloud.faults = [(502, b""), None]
    assert cloud.run().environment(["SLACK_BOT_TOKEN", "ABSENT"]) == cloud.secrets


def test_cloud_model_is_the_users_or_the_named_profile(cloud):
    profiles = {"profiles": {"big": {"model": "openai/big", "usage_id": "x", "top_k": 4}}}
    cloud.user = {"llm_model": "openai/usual", "llm_api_key": "key", "llm_profiles": profiles}
    assert cloud.run().model_environment() == {"LLM_MODEL": "openai/usual", "LLM_API_KEY": "key"}
    named = cloud.run(AUTOMATION_MODEL="big").model_environment()
    assert named == {"LLM_MODEL": "openai/big", "LLM_TOP_K": "4"}


def test_cloud_secret_names_are_read_to_the_last_page(cloud):
    cloud.secrets = dict.fromkeys("ABCDE", "value")
    assert CloudPlatform(cloud.url, API_KEY).secret_names() == set("ABCDE")


def test_cloud_agent_server_is_in_the_sandbox(cloud):
    assert cloud.run().agent_server == ("http://localhost:60000", SESSION_KEY)


def test_callback_is_sent_once_and_survives_a_passing_fault(cloud):
    cloud.faults = [(503, b"")]
    run = cloud.run()
    run.complete(None)
    run.complete("a second thought")
    assert cloud.callbacks == [{"status": "COMPLETED"}]


def test_failure_is_plain_text_which_never_disables_the_automation(cloud):
    cloud.run().complete("invalid_auth")
    assert cloud.callbacks == [{"status": "FAILED", "error": "invalid_auth"}]


def test_run_that_already_ended_is_not_told_again(cloud):
    cloud.callbacks = ["the watchdog's"]
    cloud.run().complete(None)
    assert len(cloud.callbacks) == 2


def test_only_slack_event_bodies_are_events(cloud):
    def events(payload):
        return cloud.run(AUTOMATION_EVENT_PAYLOAD=json.dumps(payload)).events()

    body = event_callback(type="app_mention")
    assert events({"trigger": "event", "event": {"payload": body}}) == [body]
    assert events({"event": {"payload": {"type": "url_verification"}}}) == []
    assert events({"trigger": "cron"}) == events([]) == []
    with pytest.raises(SetupError, match="not JSON"):
        cloud.run(AUTOMATION_EVENT_PAYLOAD="{").events()
