import json
import sys

import pytest

from slack_listener.cli.checks.trials import FOLDER_PREFIX
from tests.support.git import make_origin
from tests.support.sandboxes import running, unique_sleep

MCP_SERVER = """
import json, sys
for message in map(json.loads, sys.stdin):
    hello = {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}},
             "serverInfo": {"name": "a", "version": "1"}}
    result = {"initialize": hello, "tools/list": {"tools": []}}.get(message["method"], {})
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""
WORKING = {"command": sys.executable, "args": ["-c", MCP_SERVER]}
COMPLAINING = {"command": "sh", "args": ["-c", "echo no account for ${KEY} >&2; exit 1"]}


@pytest.fixture
def origin(listener, tmp_path):
    made = make_origin(tmp_path / "app", {".openhands/setup.sh": "test -d .git"})
    listener.env["AGENT_REPOSITORY"] = str(made)
    return made


def test_sound_set_up_is_run_with_no_model_call_and_leaves_nothing(cli, listener, model, origin):
    ran = cli("doctor", "--skip-model", AGENT_MCP_SERVERS=json.dumps({"docs": WORKING}))
    assert ran.code == 0, ran.out
    assert f"cloned {origin}" in ran.out
    assert "`bash .openhands/setup.sh` ran to its end" in ran.out
    assert "docs listed its tools" in ran.out
    assert model.prompts == []
    folders = {each.name for each in listener.state_dir.iterdir() if each.is_dir()}
    assert not [name for name in folders if name.startswith((FOLDER_PREFIX, "threads", "repo"))]


def test_each_missing_repository_and_branch_is_named(doctor, origin, tmp_path):
    other = make_origin(tmp_path / "other")
    found = doctor(AGENT_REPOSITORY=f"{tmp_path}/missing,{origin},{other}#nope")
    assert f"Cannot check out {tmp_path}/missing. Check AGENT_REPOSITORY." in found
    assert "has no branch nope" in found
    assert str(origin) not in found


def test_failed_set_up_shows_its_table_and_its_last_lines(doctor, listener, origin):
    listener.configure('[channels.ops]\nsetup = "echo no compiler; exit 3"')
    assert doctor().splitlines() == [
        "[channels.ops]: `echo no compiler; exit 3` failed. Mend it, or give AGENT_SETUP another "
        "command or `none`.",
        "no compiler",
        "[exit code 3]",
    ]


def test_set_up_cannot_read_the_listeners_state(doctor, listener, origin):
    unseen = f"test -d {origin} && test ! -e {listener.state_dir}/state.db"
    assert doctor(AGENT_READ_PATHS=str(listener.folder), AGENT_SETUP=unseen) == ""
    assert (listener.state_dir / "state.db").exists()


def test_set_up_that_outlasts_a_turn_is_ended(doctor):
    sleep = unique_sleep()
    assert "raise AGENT_TIMEOUT_MINUTES" in doctor(AGENT_SETUP=sleep, AGENT_TIMEOUT_MINUTES="0.02")
    assert not running(sleep)


def test_each_failed_mcp_server_shows_its_own_words_without_secrets(doctor):
    servers = {"docs": WORKING, "absent": {"command": "no-such-program"}, "crm": COMPLAINING}
    found = doctor(AGENT_MCP_SERVERS=json.dumps(servers), AGENT_SECRETS="KEY", KEY="hunter-two")
    assert "absent did not start" in found
    assert "crm did not start" in found
    assert "no account for [secret]" in found
    assert "docs" not in found


def test_malformed_mcp_entry_fails(doctor):
    assert "AGENT_MCP_SERVERS" in doctor(AGENT_MCP_SERVERS='{"docs": {"comand": "x"}}')


def test_common_settings_that_no_channel_gets_are_not_tried(doctor, listener):
    listener.configure(f'[channels.{listener.channel}]\nsetup = "true"')
    assert doctor(AGENT_SETUP="false") == ""


def test_folder_of_a_killed_doctor_is_deleted_by_the_next(doctor, listener):
    left = listener.state_dir / f"{FOLDER_PREFIX}killed"
    left.mkdir(parents=True)
    doctor()
    assert not left.exists()


def test_agent_server_runs_the_set_up_and_keeps_nothing(runner, doctor, listener, model, origin):
    listener.env |= runner.as_backend
    before = runner.agent.call("GET", "/api/conversations/count")
    assert "ran to its end" in doctor("ok")
    assert "no compiler" in doctor(AGENT_SETUP="echo no compiler; false")
    assert runner.agent.call("GET", "/api/conversations/count") == before
    assert model.prompts == []


def test_each_agent_server_is_asked(runner, doctor, listener, closed_port):
    listener.env |= runner.as_backend
    down = f"http://127.0.0.1:{closed_port}"
    assert down in doctor(AGENT_SERVER_URLS=f"{runner.agent_url},{down}")
    assert "AGENT_SERVER_API_KEY" in doctor(AGENT_SERVER_API_KEY="wrong-key")


def test_agent_server_starts_each_mcp_server(runner, doctor, listener, model):
    listener.env |= runner.as_backend
    assert "docs listed its tools" in doctor("ok", AGENT_MCP_SERVERS=json.dumps({"docs": WORKING}))
    assert "absent" in doctor(AGENT_MCP_SERVERS='{"absent": {"command": "no-such-program"}}')
    assert model.prompts == []
