from datetime import UTC, datetime, timedelta

import pytest


def texts(page):
    return [message["text"] for message in page["messages"]]


def test_history_starts_at_the_newest_unless_only_oldest_is_given(
    slack, client, channel, requester
):
    stamps = [slack.say(channel, requester, str(number)) for number in range(5)]

    def pages(**bounds):
        paged = client.conversations_history(channel=channel, limit=2, **bounds)
        return ["".join(texts(page)) for page in paged]

    assert pages() == ["43", "21", "0"]
    assert pages(oldest=stamps[0]) == ["21", "43"]
    assert pages(oldest=stamps[0], latest=stamps[4]) == ["32", "1"]
    assert pages(oldest=stamps[2], latest=stamps[2], inclusive=True) == ["2"]
    assert pages(oldest=stamps[0] + "1") == [""]
    slack.max_page_size = 1
    assert pages() == list("43210")


def test_history_shows_broadcasts_and_tombstones_but_no_replies(
    slack, client, channel, requester, root
):
    slack.say(channel, requester, "quiet", thread_ts=root)
    loud = slack.say(channel, requester, "loud", thread_ts=root, subtype="thread_broadcast")
    slack.delete(channel, root)
    broadcast, parent = client.conversations_history(channel=channel)["messages"]
    assert (broadcast["ts"], broadcast["root"]["ts"]) == (loud, root)
    assert (parent["subtype"], parent["reply_count"]) == ("tombstone", 2)
    assert parent["latest_reply"] == loud


@pytest.mark.parametrize(
    ("newest_first", "expected"), [(False, ["root01", "root2"]), (True, ["root12", "root0"])]
)
def test_parent_leads_every_page_of_replies(
    slack, client, channel, requester, root, newest_first, expected
):
    stamps = [slack.say(channel, requester, str(number), thread_ts=root) for number in range(3)]
    slack.replies_newest_first = newest_first
    paged = client.conversations_replies(channel=channel, ts=root, oldest=root, limit=3)
    assert ["".join(texts(page)) for page in paged] == expected
    assert texts(client.conversations_replies(channel=channel, ts=stamps[1])) == ["1"]


def test_fresh_post_is_missing_from_reads_until_the_lag_passes(slack, client, channel, root):
    slack.post_visibility_lag_seconds = 30
    client.chat_postMessage(channel=channel, thread_ts=root, text="answer")
    [parent] = client.conversations_replies(channel=channel, ts=root)["messages"]
    assert "reply_count" not in parent
    slack.clock_offset_seconds = 31
    assert texts(client.conversations_replies(channel=channel, ts=root)) == ["root", "answer"]


def test_reads_need_membership_scope_and_a_live_token(slack, client, channel, refusal):
    history = client.conversations_history
    public = slack.add_channel("public", member=False)
    private = slack.add_channel("private", member=False, private=True)
    assert refusal(history, channel=public)["error"] == "not_in_channel"
    assert refusal(history, channel=private)["error"] == "channel_not_found"
    assert [each["id"] for each in client.conversations_list()["channels"]] == [channel, public]
    assert [each["id"] for each in client.users_conversations()["channels"]] == [channel]
    slack.scopes.remove("channels:history")
    assert refusal(history, channel=channel)["needed"] == "channels:history"
    assert "channels:history" not in client.auth_test().headers["x-oauth-scopes"]
    slack.revoke(slack.bot_token)
    assert refusal(client.auth_test)["error"] == "token_revoked"
    assert refusal(client.auth_test, token="xoxb-other")["error"] == "invalid_auth"


def test_directory_tells_guests_outsiders_and_direct_messages_apart(slack, client, channel):
    guest, outsider = slack.add_user("guest", guest=True), slack.add_user("outsider", team="T0ELSE")
    assert client.users_info(user=guest)["user"]["is_restricted"]
    assert slack.message(channel, slack.say(channel, outsider, "hi"))["user_team"] == "T0ELSE"
    direct, group = slack.add_dm(guest), slack.add_group_dm(guest, outsider)
    assert client.conversations_info(channel=direct)["channel"]["user"] == guest
    assert client.conversations_info(channel=group)["channel"]["is_mpim"]
    assert client.conversations_members(channel=direct)["members"] == [slack.bot_user_id, guest]
    assert client.auth_test(token=slack.user_token)["user_id"] == slack.user_token_owner


def test_search_has_its_reported_blind_spots(slack, client, channel, requester, root, refusal):
    def search(query):
        return client.search_messages(query=query, token=slack.user_token)["messages"]["matches"]

    slack.say(channel, requester, "@agent hidden by its neighbour", thread_ts=root)
    ts = slack.say(channel, requester, f"@agent <@{slack.bot_user_id}>", thread_ts=root)
    day = datetime.fromtimestamp(float(ts), UTC).date()
    [match] = search(f"agent after:{day - timedelta(days=1)}")
    assert (match["ts"], "thread_ts" in match) == (ts, False)
    assert f"thread_ts={root}" in match["permalink"]
    assert search(f"<@{slack.bot_user_id}>") == [match]
    assert search("@agent") == search(f"agent after:{day}") == []
    slack.search_lag_seconds = 90
    assert search("agent") == []
    assert refusal(client.search_messages, query="agent")["error"] == "not_allowed_token_type"
