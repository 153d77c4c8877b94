import pytest
from slack_sdk.errors import SlackApiError


@pytest.fixture
def thread(channel, root):
    return channel, root


def share(client, thread):
    shared = client.files_upload_v2(
        channel=thread[0], thread_ts=thread[1], filename="report.txt", content="all well"
    )
    return shared["files"][0]["id"]


def test_deleting_a_file_removes_its_message_and_spends_its_id(slack, client, thread):
    first, second = share(client, thread), share(client, thread)
    client.files_delete(file=second)
    assert [each.file_id for each in slack.uploads] == [first]
    assert [each["files"][0]["id"] for each in slack.thread(*thread)[1:]] == [first]
    with pytest.raises(SlackApiError, match="file_not_found"):
        client.files_completeUploadExternal(files=[{"id": second}], channel_id=thread[0])
    with pytest.raises(SlackApiError, match="file_deleted"):
        client.files_delete(file=second)


def test_someone_elses_file_cannot_be_deleted(slack, client):
    with pytest.raises(SlackApiError, match="cant_delete_file"):
        client.files_delete(file=slack.add_file("theirs.txt", b"x")["id"])


def test_a_shared_file_shows_as_late_as_a_post(slack, client, thread):
    slack.post_visibility_lag_seconds = 600
    share(client, thread)
    assert len(client.conversations_replies(channel=thread[0], ts=thread[1])["messages"]) == 1
    slack.clock_offset_seconds = 601
    assert len(client.conversations_replies(channel=thread[0], ts=thread[1])["messages"]) == 2


def test_an_update_keeps_replaces_or_removes_metadata(slack, client, thread):
    first = {"event_type": "post", "event_payload": {"id": "a", "covers": "1.0 2.0"}}
    second = {"event_type": "post", "event_payload": {"id": "b"}}
    ts = client.chat_postMessage(channel=thread[0], text="one", metadata=first)["ts"]
    for given, stored in [(None, first), (second, second), ({}, None)]:
        client.chat_update(channel=thread[0], ts=ts, text="two", metadata=given)
        read = client.conversations_replies(channel=thread[0], ts=ts, include_all_metadata=True)
        assert read["messages"][0].get("metadata") == stored
