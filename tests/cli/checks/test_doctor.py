import json
import time
from http.server import BaseHTTPRequestHandler

import pytest

from slack_listener.simulator import Reply
from slack_listener.slack import client
from tests.support.sandboxes import web_server


class NotFound(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)


def test_sound_listener_passes_and_is_told_its_bound(store, doctor, listener, slack):
    listener.tick()
    assert doctor(SLACK_APP_TOKEN=slack.app_token) == ""
    assert "every channel is read within 3 min" in doctor("ok")
    assert not [call for call in slack.calls if call.method.startswith("chat.")]


def test_each_model_gets_a_real_turn(cli, listener, model):
    listener.configure('[channels.ops]\nmodel = "openai/gpt-4o-mini"')
    model.script = lambda prompt: Reply("no", status=401) if "mini" in prompt.model else "ready"
    ran = cli("doctor")
    assert ran.code == 1
    assert "openai/gpt-4o answered" in ran.out
    assert "openai/gpt-4o-mini did not answer. Check LLM_API_KEY." in ran.out
    assert len(model.prompts) == 2
    assert not (listener.state_dir / "threads").exists()


def test_model_is_tried_through_an_agent_server(runner, cli, model):
    server = {"AGENT_SERVER_URLS": runner.agent_url, "AGENT_SERVER_API_KEY": runner.agent_key}
    ran = cli("doctor", AGENT_BACKEND="server", **server)
    assert (ran.code, len(model.prompts)) == (0, 1)
    assert "openai/gpt-4o answered" in ran.out


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"SLACK_BOT_TOKEN": ""}, "SLACK_BOT_TOKEN: not set"),
        ({"SLACK_BOT_TOKEN": "xoxp-1"}, "starts with xoxb-"),
        ({"SLACK_BOT_TOKEN": "xoxb-1"}, "Slack refused SLACK_BOT_TOKEN"),
        ({"SLACK_APP_TOKEN": "xapp-1"}, "Slack refused SLACK_APP_TOKEN"),
        ({"SLACK_CHANNEL_IDS": "#nowhere"}, "`/invite @openhands`"),
        ({"SLACK_STATE_DIR": ".env/state"}, "SLACK_STATE_DIR: cannot create"),
    ],
)
def test_bad_setting_names_its_fix(doctor, settings, fix):
    assert fix in doctor(**settings)


def test_missing_scope_and_membership_name_their_fixes(doctor, slack):
    slack.scopes -= {"chat:write", "groups:history"}
    outside = slack.add_channel("outside", member=False)
    assert "groups:history" not in doctor()
    found = doctor(SLACK_CHANNEL_IDS=f"{outside},{slack.add_channel('secret', private=True)}")
    assert "chat:write (to answer), groups:history (to read private channels)" in found
    assert f"not in {outside}" in found


@pytest.mark.parametrize(("per_minute", "fails"), [("50", True), ("1", False)])
def test_capped_app_fails_until_the_listener_is_told(doctor, slack, per_minute, fails):
    slack.rate_limits = slack.capped = True
    assert ("SLACK_READS_PER_MINUTE=1" in doctor(SLACK_READS_PER_MINUTE=per_minute)) is fails


def test_many_channels_lengthen_the_bound(doctor, slack):
    for number in range(499):
        slack.add_channel(f"team-{number}")
    found = doctor("warn", SLACK_CHANNEL_ID="", SLACK_READS_PER_MINUTE="50")
    assert "500 channels" in found
    assert "every channel is read within 18 min" in found


def test_stopped_cron_fails_but_a_new_listener_does_not(doctor, listener):
    assert "No tick has run yet" in doctor("warn")
    scan = listener.scan
    scan.ticked_at = time.time() - 7200
    scan.save(listener.ledger.records)
    assert "No tick has finished for 2 h" in doctor()


def test_misspelt_setting_and_open_file_are_warned_of(doctor, listener):
    (listener.folder / ".env").write_text("SLACK_TRIGGER_PHRASE=triage\n")
    (listener.folder / ".env").chmod(0o644)
    assert "Did you mean SLACK_TRIGGER_PHRASES?" in (found := doctor("warn"))
    assert "chmod 600" in found


def test_scopes_that_slack_does_not_list_are_not_called_missing(doctor, slack, monkeypatch):
    header = client._header
    monkeypatch.setattr(
        client, "_header", lambda found, name: "" if "scopes" in name else header(found, name)
    )
    assert doctor() == ""
    assert "did not list the bot token's scopes" in doctor("warn")
    slack.scopes -= {"channels:history"}
    assert "add the scope channels:history" in doctor()


@pytest.mark.parametrize("scope", ["list", "all-public", "all-joined", "all-accessible"])
def test_mistyped_table_fails_under_every_scope(doctor, listener, slack, scope):
    listener.configure("[channels.ops]\n[channels.opps]\n[channels.C0404040404]")
    listener.env |= {"SLACK_CHANNEL_SCOPE": scope, "SLACK_USER_TOKEN": slack.user_token}
    found = doctor()
    assert "[channels.opps] matches no channel" in found
    assert "[channels.C0404040404] matches no channel" in found
    assert "[channels.ops]" not in found


def test_table_of_a_channel_that_is_not_read_fails(doctor, listener, slack):
    slack.add_channel("dev")
    listener.configure("[channels.dev]")
    assert "[channels.dev] has no effect, as that channel is not read" in doctor()
    assert doctor(SLACK_CHANNEL_ID="") == ""


def test_people_and_groups_that_slack_does_not_know_are_named(doctor, listener, slack):
    slack.scopes |= {"usergroups:read"}
    group, gone = slack.add_user_group(listener.requester), slack.add_user("gone")
    slack.users[gone]["deleted"] = True
    listener.env["SLACK_ALLOWED_USERS"] = f"members,{listener.requester},{group},{gone}"
    assert doctor() == ""
    assert f"{gone} is deactivated" in doctor("warn")
    listener.configure('[channels.ops]\napprovers = ["U0404", "S0404"]')
    assert doctor().count("[channels.ops]: SLACK_APPROVERS: ") == 2


def test_history_channels_must_be_joined_and_public(doctor, slack):
    slack.add_channel("board", private=True)
    found = doctor(SLACK_HISTORY_TOOL="on", SLACK_HISTORY_CHANNELS="ops,board,nowhere")
    assert ("#board is private" in found, "no channel #nowhere" in found) == (True, True)
    assert "#ops" not in found


@pytest.mark.parametrize(
    ("settings", "level", "said"),
    [
        ({"AGENT_DAILY_BUDGET_USD": "0"}, "fail", "AGENT_DAILY_BUDGET_USD is 0"),
        ({"AGENT_BACKEND": "server"}, "fail", "Set AGENT_SERVER_URLS"),
        ({"AGENT_SECRETS": "KEY", "AGENT_REPOSITORY": "/none"}, "fail", "KEY is not set"),
        ({"AGENT_REPOSITRY": "/none"}, "warn", "Did you mean AGENT_REPOSITORY?"),
        ({"AGENT_BRANCH": "main"}, "warn", "unless AGENT_REPOSITORY is set"),
        ({"SLACK_CHANNEL_SCOPE": "all-public"}, "warn", "SLACK_CHANNEL_ID has no effect"),
        ({"SLACK_TRIGGER": "bots"}, "warn", "Set SLACK_ALLOWED_BOTS"),
        ({"SLACK_REPLY_MODE": "none", "AGENT_APPROVAL": "always"}, "warn", "will be declined"),
    ],
)
def test_well_formed_setting_that_cannot_work_is_named(doctor, settings, level, said):
    assert said in doctor(level, **settings)


def test_heartbeat_is_fetched_unless_that_would_hide_a_stopped_cron(doctor, listener, slack):
    with web_server(NotFound) as monitor:
        listener.env["SLACK_HEARTBEAT_URL"] = f"http://127.0.0.1:{monitor.server_port}/mistyped"
        assert "HTTP 404. Check SLACK_HEARTBEAT_URL" in doctor()
        listener.change_scan(ticked_at=time.time() - 7200)
        assert "SLACK_HEARTBEAT_URL" not in doctor()


def test_what_only_the_shell_has_is_named_once_cron_has_the_line(cli, listener, crontab):
    (crontab.parent / "bin/own-server").touch(0o755)
    listener.env["AGENT_MCP_SERVERS"] = json.dumps(
        {"a": {"command": "own-server", "enabled": False}}
    )
    assert "Cron does not see" not in cli("doctor", "--skip-model").out
    crontab.write_text(cli("cron").out)
    (listener.folder / ".env").write_text(f"SLACK_CHANNEL_ID={listener.channel}\n")
    found = cli("doctor", "--skip-model").out
    assert "Cron does not see this shell's" in found
    assert ("SLACK_BOT_TOKEN" in found, "SLACK_CHANNEL_ID" in found) == (True, False)
    assert f"write {crontab.parent}/bin/own-server" in found


def test_schedules_are_shown_under_their_channels_name(doctor, listener):
    table = '[[channels.ops.schedules]]\nprompt = "Report."\ncron = "{}"\n'
    listener.configure(table.format("0 9 * * 1") + table.format("61 9"))
    assert "#ops: at 09:00 on Monday" in doctor("ok")
    assert "`61 9` in #ops cannot run" in doctor()


def test_without_the_token_what_the_ticks_found_is_shown(doctor, listener):
    listener.configure("[channels.opps]")
    listener.tick()
    assert "[channels.opps] matches no channel" in doctor(SLACK_BOT_TOKEN="")


def test_listening_tick_answers_while_doctor_runs(doctor, listener, slack):
    listener.env["SLACK_APP_TOKEN"] = slack.app_token
    with listener.listening():
        ts = listener.ask()
        assert doctor(AGENT_SETUP="true") == ""
        assert listener.wait_for_answers(ts) == ["The answer."]


@pytest.mark.parametrize("is_by_id", [True, False])
def test_schedule_where_only_search_reaches_passes_only_if_ticks_set_it(
    cli, listener, slack, is_by_id
):
    unjoined = slack.add_channel("elsewhere", member=False)
    slack.scopes |= {"chat:write.public"}
    listener.env |= {"SLACK_CHANNEL_SCOPE": "all-accessible", "SLACK_USER_TOKEN": slack.user_token}
    table = unjoined if is_by_id else "elsewhere"
    listener.configure(f'[[channels.{table}.schedules]]\ncron = "0 9 * * *"\nprompt = "sum up"')
    listener.tick()
    findings = cli("doctor", "--json", "--skip-model").json
    levels = [each["level"] for each in findings if each["check"] == "schedules"]
    assert (levels, len(listener.ledger.records.keys("next:"))) == (
        (["ok"], 1) if is_by_id else (["fail"], 0)
    )
