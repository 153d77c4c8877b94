import io
import stat
import subprocess

import pytest

from slack_listener.cli import crontab as tables
from slack_listener.cli import questions
from slack_listener.settings.sources import read_env_file
from slack_listener.simulator.github import GitHubSimulator

OTHERS = b"MAILTO=ops\r\n# caf\xe9\n\n0 3 * * * backup # slack-listener\n"
BLANK = dict.fromkeys(("SLACK_BOT_TOKEN", "SLACK_CHANNEL_ID", "LLM_MODEL", "LLM_API_KEY"), "")


@pytest.fixture
def file(listener):
    return listener.folder / ".env"


@pytest.fixture
def typing(monkeypatch):
    def answer(*lines):
        terminal = io.StringIO("".join(f"{line}\n" for line in lines))
        terminal.isatty = lambda: True
        monkeypatch.setattr("sys.stdin", terminal)
        monkeypatch.setattr(questions, "getpass", input)

    return answer


def new_app(slack, private):
    """The answers up to the question of which channels to read."""
    return "n", private, "n", slack.bot_token, ""


def bot_scopes(cli, **settings):
    return cli("manifest", "--json", **settings).json["oauth_config"]["scopes"]["bot"]


@pytest.mark.parametrize("channels", ["", "#ops, #secret"], ids=["the default", "by name"])
def test_yes_to_private_channels_has_them_answered_and_keeps_their_scopes(
    cli, listener, slack, typing, stand_in, channels
):
    secret = slack.add_channel("secret", private=True)
    elsewhere = slack.add_channel("elsewhere", member=False)
    typing(*new_app(slack, private="y"), channels, "a/model", "", "", "n")
    assert cli("init", **BLANK).code == 0

    listener.env["SLACK_CHANNEL_ID"] = ""
    assert {"groups:history", "groups:read"} <= set(bot_scopes(cli))
    asked = {each: listener.ask(channel=each) for each in (listener.channel, secret, elsewhere)}
    assert listener.tick() == []
    assert [len(listener.answers(ts, each)) for each, ts in asked.items()] == [1, 1, 0]
    assert not listener.calls("search.messages")


def test_no_to_private_channels_leaves_them_unread(cli, slack, file, typing):
    slack.add_channel("secret", private=True)
    typing(*new_app(slack, private="n"), "", "a/model", "", "", "n")
    assert cli("init", **BLANK).code == 0
    assert "SLACK_CHANNEL_SCOPE" not in read_env_file(file)
    assert "groups:history" not in bot_scopes(cli, **BLANK)


def test_installed_app_in_a_private_channel_is_asked_about_it(cli, slack, file, typing):
    slack.add_channel("secret", private=True)
    typing("", "", "", "", "n")
    assert "Enter for every channel that it joins" in cli("init", SLACK_CHANNEL_ID="").out
    assert read_env_file(file)["SLACK_CHANNEL_SCOPE"] == "all-joined"


def test_options_change_what_was_saved_before(cli, slack, file):
    file.write_text(f"SLACK_CHANNEL_SCOPE=all-public\nSLACK_APP_TOKEN={slack.app_token}\n")
    assert cli("init", "--private", "--no-socket-mode", SLACK_CHANNEL_ID="").code == 0
    saved = read_env_file(file)
    assert (saved["SLACK_CHANNEL_SCOPE"], saved["SLACK_APP_TOKEN"]) == ("all-joined", "")


def test_manifest_is_printed_though_slack_refuses_the_token(cli):
    ran = cli("manifest", "--json", SLACK_BOT_TOKEN="xoxb-revoked")
    assert "chat:write" in ran.json["oauth_config"]["scopes"]["bot"]
    assert "add --private" in ran.errors


def test_repository_is_offered_and_its_token_is_tried(cli, file, typing, tmp_path):
    with GitHubSimulator(tmp_path / "github") as github:
        github.add_repository("acme/shop", {"README": "A shop."})
        typing("not an address", "acme/shop", "mistyped-token", github.token, "n")
        ran = cli("init", GITHUB_API_URL=github.env["GITHUB_API_URL"])
    assert "expected a git address" in ran.errors
    assert "GITHUB_TOKEN" in ran.errors
    saved = read_env_file(file)
    assert saved["AGENT_REPOSITORY"] == f"{github.url}/acme/shop"
    assert saved["GITHUB_TOKEN"] == github.token
    assert github.token not in ran.out


def test_repository_elsewhere_needs_no_github_token(cli, file, typing):
    typing("n")
    assert "GitHub token" not in cli("init", "--repository", "/srv/git/shop#next").out
    assert read_env_file(file)["AGENT_REPOSITORY"] == "/srv/git/shop#next"


def test_machine_without_cron_is_pointed_to_listen(cli, typing, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda program: None)
    typing("")
    ran = cli("init")
    assert (ran.code, "`listen`" in ran.out, "crontab" in ran.out) == (0, True, False)


def test_answers_become_a_cron_line_that_ticks(
    cli, listener, slack, file, crontab, typing, installed_venv
):
    file.unlink()
    typing(
        "",
        "n",
        "y",
        "xoxb-mistyped",
        slack.bot_token,
        slack.app_token,
        "",
        "#ops",
        "a/model",
        "it's a #key",
        "",
        "",
    )
    ran = cli("init", **BLANK, SLACK_LISTENER_VENV=str(installed_venv))

    assert ran.code == 0
    assert "Slack refused SLACK_BOT_TOKEN" in ran.errors
    assert "im%3Ahistory" in ran.out
    assert read_env_file(file)["SLACK_APP_TOKEN"] == slack.app_token
    assert "It is in: #ops" in ran.out
    assert slack.bot_token not in ran.out
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert read_env_file(file)["LLM_API_KEY"] == "it's a #key"
    command = crontab.read_text().removeprefix("* * * * * ")
    bare = {"HOME": listener.env["HOME"], "PATH": "/usr/bin:/bin"}
    tick = subprocess.run(["sh", "-c", command], env=bare, capture_output=True, cwd="/")
    assert (tick.returncode, tick.stdout, tick.stderr) == (0, b"", b"")
    assert list(listener.scan.channels) == [listener.channel]


def test_options_need_no_terminal_and_keep_the_rest_of_the_file(cli, slack, file, crontab):
    file.write_text("# mine\nAGENT_APPROVAL=always\nSLACK_CHANNEL_ID=C0GONE")
    file.chmod(0o644)
    assert cli("init", "--channels", "#ops", "--phrases", "@triage", "--reactions").code == 0
    assert file.read_text().startswith("# mine\nAGENT_APPROVAL=always\n")
    saved = read_env_file(file)
    assert (saved["SLACK_CHANNEL_ID"], saved["SLACK_CHANNEL_IDS"]) == ("", "#ops")
    assert (saved["SLACK_BOT_TOKEN"], saved["SLACK_TRIGGER_PHRASES"]) == (
        slack.bot_token,
        "@triage",
    )
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not crontab.exists()


@pytest.mark.parametrize("token", ["", "xoxb-refused"])
def test_without_a_working_token_nothing_is_saved(cli, file, token):
    ran = cli("init", SLACK_BOT_TOKEN=token)
    assert (ran.code, file.read_text()) == (1, "")
    assert "SLACK_BOT_TOKEN" in ran.errors


def test_saved_token_that_slack_refuses_is_asked_for_again(cli, slack, file, typing):
    file.write_text("SLACK_BOT_TOKEN=xoxb-revoked\n")
    typing(slack.bot_token, "", "n")
    assert cli("init", SLACK_BOT_TOKEN="").code == 0
    assert read_env_file(file)["SLACK_BOT_TOKEN"] == slack.bot_token


def test_channel_without_the_bot_is_saved_and_reported(cli, file):
    ran = cli("init", "--channels", "#later")
    assert ran.code == 1
    assert "/invite @openhands" in ran.out
    assert read_env_file(file)["SLACK_CHANNEL_IDS"] == "#later"


def test_cron_touches_only_its_own_line(cli, file, crontab):
    crontab.write_bytes(OTHERS)
    cli("init")
    second = file.with_name(".env2")
    second.write_text(file.read_text())
    assert cli("cron", "install", SLACK_LISTENER_ENV_FILE=str(second)).code == 0
    before = crontab.read_bytes()
    assert before.startswith(OTHERS)

    cli("cron", "install")
    cli("cron", "install")
    assert crontab.read_bytes() == before + cli("cron").out.encode()
    cli("cron", "remove")
    assert crontab.read_bytes() == before


def test_cron_is_refused_settings_that_only_the_shell_has(cli, crontab):
    assert "Cron sees only" in cli("cron", "install").errors
    assert not crontab.exists()


def test_unreadable_crontab_is_never_replaced(cli, crontab):
    cli("init")
    crontab.mkdir()
    assert "Cannot read your crontab" in cli("cron", "install").errors


def test_line_survives_awkward_paths():
    line = tables.line("/a b/.env", {}, ["/it's 100%/run.sh"])
    assert """ SLACK_LISTENER_ENV_FILE='/a b/.env' '/it'"'"'s 100\\%/run.sh' #""" in line
    with pytest.raises(ValueError, match="line break"):
        tables.line("/a\n* * * * * b", {}, ["run.sh"])
