import sqlite3
from contextlib import closing

HOUR = 3600


def reasons(ran):
    return {each["ts"]: each["reason"] for each in ran.json["messages"]}


def test_gives_each_message_its_reason_and_changes_nothing(cli, listener, slack, model):
    listener.ask("too old", age_seconds=30 * HOUR)
    asked, chat = listener.ask(age_seconds=HOUR), listener.say("lunch?")
    expected = {
        asked: "mention",
        chat: "no_trigger",
        listener.ask(user=slack.add_user("guest", guest=True)): "guest",
        listener.reply(chat, "yes"): "no_trigger",
        listener.reply(asked, "and then?"): "follow_up",
        listener.reply(asked, "!mute"): "command",
        listener.reply(asked, "between us"): "muted",
    }

    assert reasons(cli("--dry-run", "--json")) == expected
    assert "Of 7 messages since" in (out := cli("--dry-run").out)
    assert "3 would be taken" in out
    assert not listener.state_dir.exists()
    assert model.prompts == []
    assert {call.method.partition(".")[0] for call in slack.calls} == {
        "auth",
        "users",
        "conversations",
    }


def test_answered_messages_are_rehearsed_under_new_settings(cli, listener):
    def stored():
        with closing(sqlite3.connect(listener.state_dir / "state.db")) as database:
            return list(database.iterdump())

    asked = listener.say("triage this")
    follow_up = listener.reply(asked, "and that")
    listener.tick(SLACK_TRIGGER_PHRASES="triage")
    assert listener.answers(asked)
    before = stored()

    same = cli("--dry-run", "--json", SLACK_TRIGGER_PHRASES="triage")
    assert reasons(same) == {asked: "phrase", follow_up: "follow_up"}
    assert reasons(cli("--dry-run", "--json")) == {asked: "no_trigger", follow_up: "no_trigger"}
    assert stored() == before


def test_follow_up_to_a_request_before_the_window_is_taken(cli, listener, slack):
    slack.max_page_size = 2
    asked = listener.ask(age_seconds=5 * HOUR)
    for hours in (4, 3, 2):
        listener.say("chat", age_seconds=hours * HOUR)
        listener.reply(asked, "earlier", age_seconds=hours * HOUR)
    follow_up = listener.reply(asked, "and now?")
    assert reasons(cli("--since", "90m", "--dry-run", "--json")) == {follow_up: "follow_up"}


def test_search_finds_requests_outside_the_scanned_channels(cli, listener, slack):
    slack.scopes.add("chat:write.public")
    asked = listener.ask(channel=slack.add_channel("elsewhere", member=False))
    settings = {"SLACK_CHANNEL_SCOPE": "all-accessible", "SLACK_USER_TOKEN": slack.user_token}
    assert reasons(cli("--dry-run", "--json", **settings)) == {asked: "mention"}


def test_waits_out_a_rate_limit(cli, listener, slack):
    asked = listener.ask()
    slack.fail("conversations.history", "429")
    assert reasons(cli("--dry-run", "--json")) == {asked: "mention"}


def test_unreadable_channel_is_named_and_the_rest_are_shown(cli, listener, slack):
    listener.ask()
    closed = slack.add_channel("closed", member=False)
    ran = cli("--dry-run", SLACK_CHANNEL_IDS=closed)
    assert ran.code == 1
    assert "1 would be taken" in ran.out
    assert f"Cannot read {closed}" in ran.out


def test_slack_text_is_printed_inert_and_without_secrets(cli, listener, slack):
    listener.say(f"\x1b]0;title\x07[bold]a\u202e\nTAKE {'.' * 40} {slack.bot_token}")
    line = cli("--dry-run").out.splitlines()[0]
    assert r"\x1b]0;title\x07[bold]a\u202e TAKE" in line
    assert line.endswith("[secret]")
    assert "xoxb" not in cli("--dry-run", "--json").out
