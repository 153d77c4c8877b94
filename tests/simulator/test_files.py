import pytest
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError


@pytest.fixture
def web(slack):
    return WebClient(slack.bot_token, base_url=slack.url, retry_handlers=[])


@pytest.fixture
def thread(slack):
    channel = slack.add_channel("reports")
    return channel, slack.say(channel, slack.add_user("asker"), "the report, please")


def share(web, thread):
    shared = web.files_upload_v2(
        channel=thread[0], thread_ts=thread[1], filename="report.txt", content="all well"
    )
    return shared["files"][0]["id"]


def test_deleting_a_file_removes_its_message_and_spends_its_id(slack, web, thread):
    first, second = share(web, thread), share(web, thread)
    web.files_delete(file=second)
    assert [each.file_id for each in slack.uploads] == [first]
    assert [each["files"][0]["id"] for each in slack.thread(*thread)[1:]] == [first]
    with pytest.raises(SlackApiError, match="file_not_found"):
        web.files_completeUploadExternal(files=[{"id": second}], channel_id=thread[0])
    with pytest.raises(SlackApiError, match="file_deleted"):
        web.files_delete(file=second)


def test_someone_elses_file_cannot_be_deleted(slack, web):
    with pytest.raises(SlackApiError, match="cant_delete_file"):
        web.files_delete(file=slack.add_file("theirs.txt", b"x")["id"])


def test_a_shared_file_shows_as_late_as_a_post(slack, web, thread):
    slack.post_visibility_lag_seconds = 600
    share(web, thread)
    assert len(web.conversations_replies(channel=thread[0], ts=thread[1])["messages"]) == 1
    slack.clock_offset_seconds = 601
    assert len(web.conversations_replies(channel=thread[0], ts=thread[1])["messages"]) == 2


def test_an_update_keeps_replaces_or_removes_metadata(slack, web, thread):
    first = {"event_type": "post", "event_payload": {"id": "a", "covers": "1.0 2.0"}}
    second = {"event_type": "post", "event_payload": {"id": "b"}}
    ts = web.chat_postMessage(channel=thread[0], text="one", metadata=first)["ts"]
    for given, stored in [(None, first), (second, second), ({}, None)]:
        web.chat_update(channel=thread[0], ts=ts, text="two", metadata=given)
        read = web.conversations_replies(channel=thread[0], ts=ts, include_all_metadata=True)
        assert read["messages"][0].get("metadata") == stored
