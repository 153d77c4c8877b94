from urllib.request import ProxyHandler, Request, build_opener

import pytest

MARKER = {"event_type": "answer", "event_payload": {"turn": "1"}}


def markdown(text):
    return {"type": "markdown", "text": text}


def test_markdown_reads_back_exactly_and_metadata_only_on_request(slack, client, channel, root):
    text = "# Title\n\n**bold**\n\n```\n# not a heading\n```\n\n| a |\n|---|\n| 1 |"
    client.chat_postMessage(channel=channel, thread_ts=root, markdown_text=text, metadata=MARKER)
    plain = client.conversations_replies(channel=channel, ts=root)["messages"][1]
    full = client.conversations_replies(channel=channel, ts=root, include_all_metadata=True)
    assert (plain["text"], plain["bot_id"], "metadata" in plain) == (text, slack.bot_id, False)
    assert [block["type"] for block in plain["blocks"]] == ["header", *["rich_text"] * 2, "table"]
    assert full["messages"][1]["metadata"] == MARKER


def test_bad_metadata_is_dropped_with_only_a_warning(client, channel):
    posted = client.chat_postMessage(
        channel=channel, text="x", metadata=MARKER | {"event_type": "a.b"}
    )
    assert posted["warning"]
    assert "metadata" not in posted["message"]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ({"markdown_text": "\n"}, "no_text"),
        ({"markdown_text": "x" * 12_001}, "msg_too_long"),
        ({"markdown_text": "x", "text": "x"}, "markdown_text_conflict"),
        ({"markdown_text": "# heading\nprose\n" * 26}, "invalid_blocks"),
        ({"text": "x", "blocks": [markdown("x" * 6_001)] * 2}, "msg_blocks_too_long"),
        (
            {"text": "x", "blocks": [{"type": "section", "text": {"text": "x" * 3_001}}]},
            "invalid_blocks",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The top-level `text` argument is missing")
def test_post_past_a_limit_is_refused(slack, client, channel, refusal, content, error):
    assert refusal(client.chat_postMessage, channel=channel, **content)["error"] == error
    assert slack.history(channel) == []


def test_reply_to_a_deleted_parent_lands_at_channel_level(slack, client, channel, root):
    slack.delete(channel, root)
    posted = client.chat_postMessage(channel=channel, thread_ts=root, text="astray")
    assert "thread_ts" not in posted["message"]
    assert [message["text"] for message in slack.history(channel)] == ["astray"]


def test_only_own_messages_can_be_changed(slack, client, channel, root, refusal):
    own = {"channel": channel, "ts": client.chat_postMessage(channel=channel, text="a")["ts"]}
    assert refusal(client.chat_update, **own, text="x" * 4_001)["error"] == "msg_too_long"
    assert "edited" in client.chat_update(**own, text="b")["message"]
    other = refusal(client.chat_update, channel=channel, ts=root, text="b")
    assert other["error"] == "cant_update_message"
    client.chat_delete(**own)
    assert refusal(client.chat_delete, **own)["error"] == "message_not_found"
    slack.archive(channel)
    assert refusal(client.chat_postMessage, channel=channel, text="a")["error"] == "is_archived"


def test_only_live_mentions_count_as_pings(slack, client, channel):
    literal = {"type": "section", "text": {"type": "plain_text", "text": "<!everyone>"}}
    blocks = [markdown("<!here> &lt;!channel&gt;"), literal]
    client.chat_postMessage(channel=channel, text="<@U1>", blocks=blocks)
    assert slack.pings == ["<@U1>", "<!here>"]


def test_reactions_are_added_and_removed_once(slack, client, channel, requester, root, refusal):
    target = {"channel": channel, "timestamp": root}
    client.reactions_add(**target, name="eyes")
    assert refusal(client.reactions_add, **target, name="eyes")["error"] == "already_reacted"
    slack.react(channel, root, requester, "eyes")
    assert requester not in client.reactions_get(**target)["message"]["reactions"][0]["users"]
    full = client.reactions_get(**target, full=True)
    assert requester in full["message"]["reactions"][0]["users"]
    client.reactions_remove(**target, name="eyes")
    assert refusal(client.reactions_remove, **target, name="eyes")["error"] == "no_reaction"
    assert slack.reactions(channel, root) == {"eyes"}


def test_upload_completes_once_and_is_shared_in_the_thread(slack, client, channel, root, refusal):
    done = client.files_upload_v2(channel=channel, thread_ts=root, filename="a.txt", content="hi")
    again = refusal(client.files_completeUploadExternal, files=[{"id": done["file"]["id"]}])
    [upload] = slack.uploads
    assert again["error"] == "file_not_found"
    assert (upload.thread_ts, upload.name, upload.content) == (root, "a.txt", b"hi")
    assert slack.thread(channel, root)[1]["subtype"] == "file_share"


def test_download_without_token_or_scope_is_a_sign_in_page(slack):
    def download(file, token):
        request = Request(file["url_private_download"], headers={"Authorization": token})
        with build_opener(ProxyHandler({})).open(request, timeout=5) as response:
            return response.read()

    file = slack.add_file("a.txt", b"content")
    moved = slack.add_file("a.txt", b"", redirect_to=file["url_private_download"])
    assert download(moved, f"Bearer {slack.bot_token}") == b"content"
    assert b"Sign in" in download(file, "")
    slack.scopes.remove("files:read")
    assert b"Sign in" in download(file, f"Bearer {slack.bot_token}")
