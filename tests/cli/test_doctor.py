import time

import pytest

from slack_listener.simulator import Reply


@pytest.fixture
def doctor(cli):
    """What was found at one level, as one text, with the exit code checked against it."""

    def run(level="fail", **settings):
        ran = cli("doctor", "--json", "--skip-model", **settings)
        assert ran.code == any(each["level"] == "fail" for each in ran.json)
        return "\n".join(each["text"] for each in ran.json if each["level"] == level)

    return run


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
