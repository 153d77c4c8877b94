"""audit and usage."""

import sys
import time

import pytest

from slack_listener.agent.events import Usage
from slack_listener.audit.entry import Kind
from slack_listener.cli.reports import names
from slack_listener.runner.deployment import LISTENER_TAG
from slack_listener.simulator import steps
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.spending import Spend
from slack_listener.times import DAY_SECONDS, day
from tests.support.listener import run


def record(listener, detail, user=None, channel=None):
    thread = ThreadKey(channel or listener.channel, "1700000000.000001")
    listener.ledger.audit.record(user or listener.requester, thread, Kind.ACTION, detail)


def spend(listener, days_ago, user, cost, model="a/model"):
    date = day(time.time() - days_ago * DAY_SECONDS)
    key = Spend(date, listener.channel, str(time.time_ns()), cost, user, model).key
    listener.ledger.records.put(key, None)


def details(ran):
    return [each["detail"] for each in ran.json]


def test_deployed_turn_shows_in_both_by_name_and_in_json_by_id(runner, cli, listener, model):
    automation = runner.new_automation(name="cli-audited", tags=[LISTENER_TAG])
    operator = {"AUTOMATION_API_URL": runner.url, "AUTOMATION_API_KEY": runner.key}
    model.script = steps(run("echo hello"), "Done.")

    def deployed(*arguments):
        return cli(*arguments, "--deployed", "cli-audited", **operator)

    try:
        ts = listener.ask()
        listener.tick(**operator, AUTOMATION_KV_TOKEN=runner.kv_token(automation))
        action = deployed("audit").out.splitlines()[1].split()[2:]
        assert action == ["requester", "#ops", ts, "action", "terminal:", "echo", "hello"]
        entries = deployed("audit", "--json").json
        assert [each["kind"] for each in entries] == ["asked", "action", "ended"]
        assert {(x["user"], x["channel"]) for x in entries} == {
            (listener.requester, listener.channel)
        }
        assert "requester" in deployed("usage", "--by", "user").out
        [row] = deployed("usage", "--by", "model", "--json").json["rows"]
        assert (row["key"], row["turns"], row["tokens"]) == (model.env["LLM_MODEL"], 1, 240)
        assert row["input_tokens"] == 200
    finally:
        runner.call("DELETE", f"/v1/{automation}")


def test_empty_state_says_so_and_is_not_created(cli, listener):
    assert cli("audit").out.startswith("Nothing is on record since")
    assert cli("audit", "--json").json == []
    assert cli("usage").out.startswith("Nothing has been spent since")
    assert cli("usage", "--json").json["total"]["turns"] == 0
    assert not listener.state_dir.exists()


def test_audit_is_narrowed_by_ids_names_and_time(cli, listener, slack):
    other, dev = slack.add_user("other"), slack.add_channel("dev")
    slack.clock_offset_seconds = -3 * DAY_SECONDS
    record(listener, "old")
    slack.clock_offset_seconds = 0
    record(listener, "theirs", user=other)
    record(listener, "elsewhere", channel=dev)

    def found(*arguments):
        return details(cli("audit", "--json", *arguments))

    assert found() == ["theirs", "elsewhere"]
    assert found("--user", other) == found("--user", "@Other") == ["theirs"]
    assert found("--channel", dev) == found("--channel", "#dev") == ["elsewhere"]
    assert found("--since", "1mo", "--user", "requester", "--channel", "ops") == ["old"]
    assert found("--since", day(time.time() - 4 * DAY_SECONDS)) == ["old", "theirs", "elsewhere"]
    assert "by the name nobody" in cli("audit", "--user", "nobody").errors
    assert cli("audit", "--since", "7").code == cli("usage", "--by", "team").code == 2


def test_person_who_takes_anothers_name_is_told_apart(cli, listener, slack):
    double = slack.add_user("requester")
    record(listener, "a")
    record(listener, "b", user=double)
    assert f"requester ({double})" in cli("audit").out
    assert double in cli("audit", "--user", "requester").errors


def test_text_can_neither_forge_a_line_nor_reach_the_terminal(cli, listener, slack):
    hostile = "ls\n2030-01-01 00:00:00  boss  approved\r\x1b[2J\x9b\u202e\u2028"
    record(listener, hostile, user=slack.add_user("a\n\x1b[1mb"))
    [line] = cli("audit").out.split("\n")[:-1]
    assert line.isprintable()
    assert "ls\\n2030" in line
    ran = cli("audit", "--json")
    assert (details(ran), ran.out.replace("\n", "").isprintable()) == ([hostile], True)


def test_long_entry_is_indented_where_a_terminal_would_wrap_it(cli, listener, monkeypatch):
    record(listener, "ls" + " " * 200 + "2030-01-01 00:00:00  boss  approved")
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True)
    first, *rest = cli("audit", COLUMNS="100").out.splitlines()
    assert "boss" not in first
    assert {line[:8] for line in rest} == {" " * 8}


@pytest.mark.parametrize("trouble", ["no token", "503", "invalid_auth", "hang"])
def test_ids_stand_in_when_slack_gives_no_names(cli, listener, slack, monkeypatch, trouble):
    record(listener, "a")
    settings = {"SLACK_BOT_TOKEN": ""} if trouble == "no token" else {}
    if trouble == "hang":
        monkeypatch.setattr(names, "WAIT_SECONDS", 0)
        monkeypatch.setattr(names, "_name_of", lambda *_: time.sleep(5) or "late")
    elif not settings:
        slack.fail("*", trouble, times=None)
    ran = cli("audit", **settings)
    assert (ran.code, ran.out.split()[2:4]) == (0, [listener.requester, listener.channel])


def test_usage_is_a_table_with_bars(cli, listener, slack):
    other = slack.add_user("other")
    spend(listener, 0, listener.requester, Usage(1.5, 10_000, 8000, 6000))
    spend(listener, 2, listener.requester, Usage(0.5, 2000, 2000, 2000))
    spend(listener, 2, other, Usage(0.125, 500))
    spend(listener, 30, other, Usage(9, 9))
    assert cli("usage", "--by", "user").out.splitlines()[2:] == [
        "User       Turns  Tokens  Cached   Cost  By cost",
        "requester      2  12,000     80%  $2.00  ████████████████████████",
        "other          1     500       -  $0.12  █▌",
        "Total          3  12,500     80%  $2.12",
    ]
    assert [row["usd"] for row in cli("usage", "--since", "1y", "--json").json["rows"]] == [
        9,
        0.625,
        1.5,
    ]
    assert "#ops" in cli("usage", "--by", "channel").out


def test_bars_stand_for_tokens_when_a_model_has_no_price(cli, listener):
    spend(listener, 0, listener.requester, Usage(1, 100))
    spend(listener, 0, listener.requester, Usage(0, 2400), model="local")
    heading, priced, local, _ = cli("usage", "--by", "model").out.splitlines()[2:]
    assert (heading.endswith("By tokens"), priced.count("█"), local.count("█")) == (True, 1, 24)
