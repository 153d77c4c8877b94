"""Logs, the heartbeat and `listen`."""

import json

from slack_listener import logs
from slack_listener.simulator import Reply
from tests.support.http import http_server


def test_log_has_a_line_an_event_and_neither_text_nor_secrets(listener, model):
    key = model.env["LLM_API_KEY"]
    model.script = lambda prompt: Reply(f"{key} is\nwrong", status=401)
    listener.ask("a private matter")
    listener.tick(SLACK_LOG_FORMAT="json")
    events = {each["event"]: each for each in map(json.loads, listener.log.splitlines())}
    assert {"claimed", "turn_failed", "posted"} <= events.keys()
    assert events["turn_failed"]["cause"] == "model_auth"
    assert "private matter" not in listener.log
    assert key not in listener.log


def test_log_is_rotated(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "FILE_BYTES", 500)
    logs.configure(tmp_path, as_json=False, mask=str, verbose=False)
    for number in range(100):
        logs.info("counted", number=number)
    sizes = [each.stat().st_size for each in tmp_path.glob("listener.log*")]
    assert len(sizes) == 1 + logs.OLD_FILES
    assert max(sizes) <= 500
    assert (tmp_path / "listener.log").read_text().endswith("number=99\n")


def test_only_a_healthy_tick_pings(listener, slack):
    pings = []
    with http_server(lambda call: pings.append(call.path) or (200, b"")) as url:
        listener.tick(SLACK_HEARTBEAT_URL=f"{url}/healthy")
        slack.set_member(listener.channel, False)
        assert listener.tick(SLACK_HEARTBEAT_URL=f"{url}/ailing")
    assert pings == ["/healthy"]


def test_monitor_that_is_down_fails_no_tick(listener):
    with http_server(lambda call: (503, b"")) as url:
        assert listener.tick(SLACK_HEARTBEAT_URL=f"{url}/secret-check-id") == []
    assert "heartbeat_failed" in listener.log
    assert "secret-check-id" not in listener.log


def test_listen_stays_until_it_is_told_to_end(cli, listener, slack):
    process = listener.spawn("listen")
    slack.wait_until(lambda: len(listener.calls("conversations.history")) >= 2)
    assert cli("status", "--json").json["listening"]
    asked = listener.ask("!help")
    assert "!stop" in listener.wait_for_answers(asked)[0]
    process.terminate()
    _, log = process.communicate(timeout=30)
    assert process.returncode == 0
    assert " claimed " in log
