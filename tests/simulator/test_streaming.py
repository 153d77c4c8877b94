import pytest


def task(task_id="1", **fields):
    return {"type": "task_update", "id": task_id, "title": "Run", "status": "in_progress"} | fields


@pytest.fixture
def opening(slack, channel, requester, root):
    return {
        "channel": channel,
        "thread_ts": root,
        "recipient_user_id": requester,
        "recipient_team_id": slack.team_id,
    }


@pytest.fixture
def stream(client, channel, opening):
    chunks = [{"type": "plan_update", "title": "Working"}, task(details="a")]
    return {"channel": channel, "ts": client.chat_startStream(**opening, chunks=chunks)["ts"]}


def test_details_append_and_running_tasks_end_as_errors(slack, client, stream):
    client.chat_appendStream(**stream, chunks=[task(details="a", status="complete"), task("2")])
    assert slack.open_streams() == [tuple(stream.values())]
    client.chat_stopStream(**stream)
    [plan] = slack.message(**stream)["blocks"]
    shown = [(each["task_id"], each["status"], each["details"]) for each in plan["tasks"]]
    assert (plan["title"], shown) == ("Working", [("1", "complete", "aa"), ("2", "error", "")])
    assert slack.open_streams() == []


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"recipient_user_id": None}, "missing_recipient_user_id"),
        ({"recipient_team_id": None}, "missing_recipient_team_id"),
        ({"recipient_user_id": "B0CLASSIC"}, "invalid_arguments"),
        ({"thread_ts": "1.000000"}, "invalid_thread_ts"),
    ],
)
def test_stream_needs_a_person_and_a_parent(client, opening, refusal, change, error):
    assert refusal(client.chat_startStream, **opening | change)["error"] == error


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ({"markdown_text": "x"}, "streaming_mode_mismatch"),
        (
            {"markdown_text": "x", "chunks": [task()]},
            "cannot_provide_both_markdown_text_and_chunks",
        ),
        ({"chunks": [task(status="done")]}, "invalid_chunks"),
        ({"chunks": [task(str(number)) for number in range(51)]}, "invalid_chunks"),
        ({"chunks": [task(output="é" * 5_500)]}, "msg_too_long"),
    ],
)
def test_refused_append_changes_nothing(slack, client, stream, refusal, content, error):
    before = slack.message(**stream)
    assert refusal(client.chat_appendStream, **stream, **content)["error"] == error
    assert slack.message(**stream) == before


def test_size_may_be_refused_only_at_stop(slack, client, stream, refusal):
    slack.stream_size_checked_at_stop = True
    client.chat_appendStream(**stream, chunks=[task(output="x" * 11_000)])
    assert refusal(client.chat_stopStream, **stream)["error"] == "msg_too_long"


def test_stream_expires_and_only_then_can_be_edited(slack, client, stream, refusal):
    assert refusal(client.chat_update, **stream, text="x")["error"] == "streaming_state_conflict"
    slack.clock_offset_seconds = 301
    late = refusal(client.chat_appendStream, **stream, chunks=[task()])
    assert late["error"] == "message_not_in_streaming_state"
    assert "blocks" not in client.chat_update(**stream, text="x")["message"]


def test_person_can_stop_a_stream(slack, client, stream, refusal):
    slack.stop_stream(**stream)
    assert refusal(client.chat_stopStream, **stream)["error"] == "stopped_by_user"
