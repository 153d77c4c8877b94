import socket
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from slack_listener import deadline
from slack_listener.errors import Unavailable
from slack_listener.simulator import HttpResponse, SlackSimulator
from slack_listener.slack import files, reading, web
from slack_listener.slack.client import LONGEST_HOLD_SECONDS, Throttled, Uncertain
from slack_listener.slack.message import File

TRICKLE = HttpResponse(200, b" " * 100_000, seconds_per_byte=0.02)


@pytest.mark.parametrize("status", [200, 403, 502])
@pytest.mark.parametrize("body", [b"\xff\xfe<html>", b"", b"[1]", b"null", b'{"error": [1]}'])
def test_a_page_that_is_not_slacks_leaves_the_call_uncertain(slack, workspace, status, body):
    slack.fail("auth.test", HttpResponse(status, body, "text/html; charset=unheard-of"))
    with pytest.raises(Uncertain):
        workspace.client.call("auth.test")


def test_an_answer_without_messages_is_not_an_empty_channel(slack, workspace, channel):
    slack.fail("conversations.history", HttpResponse.json({"ok": True}))
    with pytest.raises(Unavailable, match="messages"):
        workspace.reader.history_page(channel, 0)


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("7", 7),
        (formatdate(1_800_000_030, usegmt=True), 30),
        (formatdate(1_700_000_000, usegmt=True), 1),
        ("9" * 400, LONGEST_HOLD_SECONDS),
        *((each, 1) for each in ("", "nan", "-5", "soon")),
    ],
)
def test_retry_after_gives_a_sane_wait(slack, workspace, value, seconds):
    headers = {"Retry-After": value, "Date": formatdate(1_800_000_000, usegmt=True)}
    slack.fail("auth.test", HttpResponse(429, headers=headers))
    with pytest.raises(Throttled) as caught:
        workspace.client.call("auth.test")
    assert caught.value.retry_seconds == seconds


@pytest.mark.parametrize(
    "date",
    [
        "",
        "yesterday",
        "Fri, 31 Dec 9999 00:00:00 GMT",
        "Mon, 99 Jan 99999999999999999999 00:00:00 GMT",
    ],
)
def test_a_malformed_date_is_ignored(slack, workspace, channel, date):
    empty = HttpResponse.json({"ok": True, "messages": []}, headers={"Date": date})
    slack.fail("conversations.history", empty)
    for _ in range(2):
        assert workspace.reader.history_page(channel, 0).messages == []
    assert len(slack.calls) == 2


@pytest.mark.parametrize("days_ahead", [-30, 0, 30])
def test_history_has_a_near_bound_that_hides_nothing(slack, workspace, channel, person, days_ahead):
    slack.clock_offset_seconds = days_ahead * 86_400
    newest = [slack.say(channel, person, text) for text in "abc"][1:]
    for _ in range(2):
        page = workspace.reader.history_page(channel, 1, limit=2)
        assert [each.ts for each in page.messages] == newest
    assert 0 < float(slack.calls[-1].args["latest"]) - slack.now() < 2 * reading.AHEAD_SECONDS


@pytest.mark.parametrize("tls", [False, True])
def test_calls_and_files_share_one_connection(connect, monkeypatch, tmp_path, tls):
    with SlackSimulator(tls=tls) as slack:
        monkeypatch.setenv("SSL_CERT_FILE", slack.ca_file)
        workspace = connect(slack)
        file_id = workspace.files.stage("a.txt", bytes(100_000))
        file = File(file_id, "a.txt", 1, "", f"{slack.origin}/download/{file_id}")
        workspace.files.download(file, tmp_path / "a.txt")
        workspace.client.call("auth.test")
        assert (tmp_path / "a.txt").read_bytes() == bytes(100_000)
        assert (len(slack.calls), slack.connections_opened) == (4, 1)


def test_a_private_authority_is_trusted_only_when_named(connect, monkeypatch):
    with SlackSimulator(tls=True) as slack:
        with pytest.raises(Unavailable, match="certificate") as caught:
            connect(slack).client.call("auth.test")
        assert type(caught.value) is Unavailable
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", slack.ca_file)
        assert connect(slack).client.call("auth.test")["ok"]


def test_a_connection_that_slack_closed_costs_a_post_nothing(slack, workspace, thread):
    workspace.client.call("auth.test")
    slack.close_connections()
    workspace.poster.post(thread, "1", "once")
    assert (len(slack.thread(*thread)), slack.connections_opened) == (2, 2)


def test_a_connection_that_was_long_idle_is_not_trusted(slack, workspace, monkeypatch):
    workspace.client.call("auth.test")
    later = SimpleNamespace(time=lambda: time.time() + 60, monotonic=time.monotonic)
    monkeypatch.setattr(deadline, "time", later)
    workspace.client.call("auth.test")
    assert slack.connections_opened == 2


def test_a_post_on_a_reused_connection_is_never_sent_twice(slack, workspace, thread):
    workspace.client.call("auth.test")
    slack.fail("chat.postMessage", "drop_after")
    with pytest.raises(Uncertain):
        workspace.poster.post(thread, "1", "once")
    assert len(slack.thread(*thread)) == 2


def test_a_connection_that_was_never_made_leaves_no_doubt(slack, connect, thread):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        workspace = connect(slack, SLACK_API_URL=f"http://127.0.0.1:{deaf.getsockname()[1]}/api/")
        with pytest.raises(Unavailable, match="cannot connect") as caught:
            workspace.poster.post(thread, "1", "never")
    assert type(caught.value) is Unavailable


def test_calls_and_transfers_that_trickle_time_out(slack, connect, monkeypatch, tmp_path):
    monkeypatch.setattr(files, "TIMEOUT_SECONDS", 0.3)
    workspace = connect(slack)
    for method in ("auth.test", "download", "upload"):
        slack.fail(method, TRICKLE)
    with pytest.raises(Unavailable, match="timed out"):
        workspace.files.stage("a.txt", b"a")
    with pytest.raises(Unavailable, match="timed out"):
        workspace.files.download(File("F1", "a", 1, "", f"{slack.origin}/download/F1"), tmp_path)
    monkeypatch.setattr(web, "TIMEOUT_SECONDS", 0.3)
    with pytest.raises(Unavailable, match="timed out"):
        connect(slack).client.call("auth.test")
