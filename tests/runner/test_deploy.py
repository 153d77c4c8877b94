"""deploy and undeploy, against the real runner."""

import pytest

from slack_listener.cli import deploy, undeploy
from slack_listener.errors import SetupError
from slack_listener.state.kv import KvStore
from tests.support.http import http_server
from tests.support.services import wait_until
from tests.support.webhook import SIGNING_SECRET, event_callback, send_signed

YEARLY = ("--schedule", "0 0 1 1 *")


@pytest.fixture
def deployed(operator):
    """Deploy a listener whose runs, if any start, end at once: its Slack refuses the token."""
    with http_server(lambda call: (200, {"ok": False, "error": "invalid_auth"})) as slack_url:
        common = {"SLACK_API_URL": slack_url, "SLACK_SIGNING_SECRET": SIGNING_SECRET}
        yield lambda *arguments, **more: operator.run(deploy, *YEARLY, *arguments, **common | more)


def test_dry_run_shows_the_automation_and_creates_nothing(operator):
    output = operator.run(deploy, "--dry-run", SLACK_TRIGGER_PHRASES="@triage")
    assert '"schedule": "* * * * *"' in output
    assert 'SLACK_TRIGGER_PHRASES="@triage"' in output
    assert operator.automations() == {}


def test_changing_mode_keeps_one_listener_and_its_state(runner, operator, deployed):
    assert "--mode push" not in deployed()
    first = operator.automations()[""]
    KvStore(runner.url, runner.key, first["id"]).put("header", b"{}")

    deployed("--mode", "push")
    pushed = operator.automations()
    assert {suffix: each["trigger"]["type"] for suffix, each in pushed.items()} == {
        "": "event",
        "-wake": "cron",
    }
    assert pushed[""]["tarball_path"] != first["tarball_path"]

    assert "--mode push" in deployed("--dry-run")
    assert "--mode push" in deployed()
    assert [each["id"] for each in operator.automations().values()] == [first["id"]]
    assert operator.webhook_url() is None
    assert KvStore(runner.url, runner.key, first["id"]).get("header") == b"{}"


def test_second_listener_is_refused_unless_meant(operator, deployed):
    deployed()
    second = ("--name", f"{operator.name}-push", "--mode", "push")
    with pytest.raises(SetupError, match="both would answer"):
        deployed(*second)
    assert list(operator.automations()) == [""]
    deployed(*second, "--alongside")
    assert "Updated" in deployed(*second)


def test_missing_secrets_are_all_named_before_anything_is_made(operator, deployed):
    with pytest.raises(SetupError, match=r"secrets: LLM_API_KEY, PAGER, SLACK_USER_TOKEN\."):
        deployed(
            AGENT_SECRETS="PAGER",
            SLACK_CHANNEL_SCOPE="all-accessible",
            LLM_MODEL="openai/small",
            LLM_API_KEY="only-on-this-machine",
        )
    assert operator.automations() == {}


@pytest.mark.parametrize(
    ("arguments", "variables", "named"),
    [
        ([], {"AUTOMATION_API_URL": ""}, "Set AUTOMATION_API_URL"),
        ([], {"AUTOMATION_API_KEY": "wro\nng"}, "malformed"),
        (["--timeout", "9999"], {}, "--timeout"),
        (["--schedule", "often"], {}, "(?i)cron"),
        (["--mode", "push"], {"SLACK_SIGNING_SECRET": ""}, "SLACK_SIGNING_SECRET"),
        (["--mode", "push", "--schedule", "often"], {}, "(?i)cron"),
        (["--mode", "push", "--source", "socket"], {}, "AUTOMATION_SLACK_APPS"),
    ],
)
def test_bad_input_is_named_and_creates_nothing(operator, deployed, arguments, variables, named):
    with pytest.raises(SetupError, match=named):
        deployed(*arguments, **variables)
    assert (operator.automations(), operator.webhook_url()) == ({}, None)


def test_undeploy_switches_off_or_removes_everything(operator, deployed):
    deployed("--mode", "push")
    operator.run(undeploy, "--keep-state")
    assert [each["state"] for each in operator.automations().values()] == ["INACTIVE"] * 2
    deployed("--mode", "push")
    assert [each["state"] for each in operator.automations().values()] == ["ACTIVE"] * 2
    operator.run(undeploy)
    assert (operator.automations(), operator.webhook_url()) == ({}, None)
    assert "no listener" in operator.run(undeploy)


def test_waker_starts_the_listener_only_while_that_is_on(runner, operator, deployed):
    deployed("--mode", "push")
    listener, waker = (operator.automations()[suffix]["id"] for suffix in ("", "-wake"))

    def wake():
        started = runner.call("POST", f"/v1/{waker}/dispatch")
        runs = {run["id"]: run for run in runner.finished_runs(waker)}
        assert runs[started["id"]]["status"] == "COMPLETED", runner.output(runs[started["id"]])

    runner.call("PATCH", f"/v1/{listener}", json={"state": "INACTIVE"})
    wake()
    assert runner.runs(listener) == []
    runner.call("PATCH", f"/v1/{listener}", json={"state": "ACTIVE"})
    wake()
    wait_until(lambda: runner.runs(listener), "the poll to start")


def test_relay_answers_the_url_challenge_only_for_slack(operator, deployed, listener):
    deployed("--mode", "push")
    challenge = {"type": "url_verification", "challenge": "say-this-back"}
    assert "say-this-back" not in send_signed(operator.webhook_url(), challenge).text
    relay = listener.spawn("relay", operator.webhook_url(), "--port", "0")
    url = relay.stdout.readline().split()[1]
    answered = send_signed(url, challenge)
    forged = send_signed(url, challenge, secret="not-the-secret")
    assert (answered.status_code, answered.text) == (200, "say-this-back")
    assert (forged.status_code, forged.text) == (401, "")


PERSON = {"type": "message", "user": "U1", "text": "lunch?"}
ALERT = {"type": "message", "bot_id": "B1ALERTS", "app_id": "A1ALERTS", "text": "@triage disk"}
OURS = ALERT | {"bot_id": "B1OURS", "app_id": "A1OURS", "thread_ts": "1.0"}


@pytest.mark.parametrize(
    ("settings", "wanted", "unwanted"),
    [
        (
            {"SLACK_TRIGGER_PHRASES": "@triage, it's `R&D`"},
            [
                PERSON | {"type": "app_mention"},
                PERSON | {"text": "Hey @TRIAGE"},
                PERSON | {"text": "it's `R&amp;D`"},
                PERSON | {"thread_ts": "1.0"},
            ],
            [PERSON, PERSON | {"channel_type": "im"}, {"type": "message"}, ALERT, OURS],
        ),
        (
            {
                "SLACK_TRIGGER_PHRASES": "@triage",
                "SLACK_ALLOWED_BOTS": "B1ALERTS",
                "SLACK_DIRECT_MESSAGES": "true",
            },
            [ALERT, PERSON | {"channel_type": "im"}],
            [PERSON, OURS],
        ),
        ({"SLACK_TRIGGER": "all"}, [PERSON], [OURS]),
    ],
)
def test_only_possible_requests_start_runs(operator, deployed, settings, wanted, unwanted):
    deployed("--mode", "push", **settings)
    url = operator.webhook_url()
    matched = [send_signed(url, event_callback(**each)).json()["matched"] for each in unwanted]
    matched += [send_signed(url, event_callback(**each)).json()["matched"] for each in wanted]
    assert matched == [0] * len(unwanted) + [1] * len(wanted)
