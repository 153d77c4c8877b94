"""A deployed listener answers, on the real runner and SDK. Slack and the model are simulated."""

import os
import subprocess
import tempfile

import pytest

from slack_listener.cli import deploy, package, undeploy
from slack_listener.simulator import Call, Reply, steps
from slack_listener.state.kv import KvStore
from slack_listener.state.sqlite import FILE_NAME
from tests.support.cloud import API_KEY, Cloud
from tests.support.http import http_server
from tests.support.services import wait_until
from tests.support.webhook import SIGNING_SECRET, send_signed

ANSWER = "The disk is fine."
SHOW_ENVIRONMENT = Call("terminal", command="env; echo ran-$((6 * 7))", security_risk="LOW")


class Scene:
    """One request in one channel, and a model that runs a command before it answers."""

    def __init__(self, slack, model):
        self.slack, self.model = slack, model
        self.channel = slack.add_channel("ops")
        text = f"<@{slack.bot_user_id}> @triage is the disk full?"
        self.ts = slack.say(self.channel, slack.add_user("requester"), text)
        self.settings = {
            "SLACK_API_URL": slack.url,
            "SLACK_CHANNEL_IDS": "#ops",
            "SLACK_TRIGGER_PHRASES": "@triage",
            "SLACK_LISTEN_SECONDS": "0",
            "SLACK_PROGRESS": "off",
            "AGENT_APPROVAL": "never",
        }
        self.llm = {name[4:].lower(): value for name, value in model.env.items()}

    def replies(self):
        """For each reply in the thread, whether it is the answer."""
        return [ANSWER in str(reply) for reply in self.slack.thread(self.channel, self.ts)[1:]]

    def assert_answered_once(self):
        assert self.replies() == [True]
        assert [prompt.step for prompt in self.model.prompts] == [0, 1]

    def assert_hidden_from_the_agent(self, *keys):
        seen = self.model.prompts[-1].text
        assert "ran-42" in seen
        for hidden in (*keys, self.slack.bot_token, "AUTOMATION_", "SESSION_API_KEY"):
            assert hidden not in seen


@pytest.fixture
def scene(slack, model):
    model.script = steps(SHOW_ENVIRONMENT, ANSWER)
    return Scene(slack, model)


@pytest.fixture
def deployed(runner, operator, scene):
    """Deploy with the token and the model known only to the platform. Returns the listener's id."""
    runner.agent.set_secret("SLACK_BOT_TOKEN", scene.slack.bot_token)
    runner.agent.call("POST", "/api/profiles/scripted", json={"llm": scene.llm})

    def run(*arguments, **settings):
        operator.run(deploy, "--model", "scripted", *arguments, **scene.settings | settings)
        return operator.automations()[""]["id"]

    return run


def assert_runs_complete(runner, automation_id, count):
    for run in runner.finished_runs(automation_id, count):
        assert run["status"] == "COMPLETED", f"{run['error_detail']}\n{runner.output(run)}"


def test_scheduled_runs_answer_once_with_state_in_kv(runner, scene, deployed):
    listener = deployed()
    runner.skip_a_minute(listener)
    wait_until(lambda: runner.runs(listener), "the schedule to start a run")
    runner.call("POST", f"/v1/{listener}/dispatch")  # overlaps the first
    assert_runs_complete(runner, listener, 2)
    runner.call("POST", f"/v1/{listener}/dispatch")  # comes after the answer
    assert_runs_complete(runner, listener, 3)

    scene.assert_answered_once()
    scene.assert_hidden_from_the_agent(runner.key, runner.agent_key)
    assert KvStore(runner.url, runner.key, listener).get(f"thread:{scene.channel}:{scene.ts}")
    assert not list(runner.agent.folder.rglob(FILE_NAME))


@pytest.mark.parametrize("change", ["deploy", "undeploy", "switch off"])
def test_lingering_run_makes_way(runner, operator, scene, deployed, change):
    lingering = {"SLACK_LISTEN_SECONDS": "600"}
    listener = deployed("--schedule", "0 0 1 1 *", **lingering)
    runner.call("POST", f"/v1/{listener}/dispatch")
    wait_until(scene.replies, "the answer")
    [run] = runner.runs(listener)
    if change == "deploy":
        deployed("--schedule", "0 0 1 1 *", SLACK_ALLOWED_USERS="U0SOMEONE1", **lingering)
    else:
        operator.run(undeploy, *(["--keep-state"] if change == "switch off" else []))
    query = {"command_id__eq": run["bash_command_id"]}

    def has_exited():
        events = runner.agent.call("GET", "/api/bash/bash_events/search", params=query)["items"]
        return any(each.get("exit_code") is not None for each in events)

    wait_until(has_exited, "the run to end", 40)
    assert "making_way" in runner.output(run)
    if change == "undeploy":  # The new deployment has no state, and the request is still recent.
        listener = deployed("--schedule", "0 0 1 1 *")
        runner.call("POST", f"/v1/{listener}/dispatch")
        assert_runs_complete(runner, listener, 1)
    scene.assert_answered_once()


def test_retried_and_twin_events_and_the_poll_give_one_answer(runner, operator, scene, deployed):
    listener = deployed(
        "--mode", "push", "--schedule", "0 0 1 1 *", SLACK_SIGNING_SECRET=SIGNING_SECRET
    )
    for kind, retry in [("message", 0), ("app_mention", 0), ("app_mention", 1)]:
        event = scene.slack.event_payload(scene.channel, scene.ts, kind)
        assert send_signed(operator.webhook_url(), event, retry=retry).json()["matched"] == 1
    assert_runs_complete(runner, listener, 3)
    scene.assert_answered_once()

    runner.call("POST", f"/v1/{operator.automations()['-wake']['id']}/dispatch")
    assert_runs_complete(runner, listener, 4)
    scene.assert_answered_once()


@pytest.fixture
def cloud(runner, verb, scene, installed_venv, tmp_path):
    """A stand-in with the real runner's KV store. `cloud.run()` uses a new sandbox each time."""
    cloud = Cloud(
        secrets={"SLACK_BOT_TOKEN": scene.slack.bot_token},
        user={f"llm_{name}": value for name, value in scene.llm.items()},
    )
    _, cloud.kv_token = runner.new_kv()
    verb(package, "--output", str(tmp_path / "listener.tgz"), **scene.settings)

    def respond(call):
        is_kv = call.path.startswith("/api/automation/v1/kv")
        origin = runner.url.removesuffix("/api/automation")
        return call.forward(origin) if is_kv else cloud.respond(call)

    def run():
        sandbox = tempfile.mkdtemp(dir=tmp_path)
        environment = cloud.environment(url) | {
            "AUTOMATION_KV_TOKEN": cloud.kv_token,
            "HOME": sandbox,
            "PATH": os.environ["PATH"],
            "SLACK_LISTENER_VENV": str(installed_venv),
        }
        command = "tar xzf ../listener.tgz && bash setup.sh && exec bash run.sh"
        subprocess.run(command, shell=True, cwd=sandbox, env=environment, check=True)
        assert cloud.callbacks == [{"status": "COMPLETED"}]
        cloud.callbacks.clear()

    cloud.run = run
    with http_server(respond) as url:
        yield cloud


def test_cloud_runs_answer_once_from_new_sandboxes(scene, cloud):
    cloud.run()
    cloud.run()
    scene.assert_answered_once()
    scene.assert_hidden_from_the_agent(cloud.kv_token, API_KEY)


def test_turn_that_outlasts_a_cloud_run_is_finished_by_the_next(scene, cloud):
    scene.model.script = lambda prompt: Reply("Too late.", delay_seconds=600)
    cloud.timeout = 24
    cloud.run()
    assert scene.replies() == []

    scene.model.script = lambda prompt: ANSWER
    cloud.timeout = 600
    cloud.run()
    assert "is the disk full?" in scene.model.prompts[-1].text
    assert scene.replies() == [True]
