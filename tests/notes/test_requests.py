"""All that a reader sees of a request reaches the agent, however the request arrived."""

import json
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest

from slack_listener.notes import attachments, wording
from slack_listener.tick import life
from tests.delivery.test_files import PNG


@pytest.fixture(params=["poll", "socket", "runner event"])
def send(request, listener, slack):
    """Has a request answered. For an event, the poll is kept from finding it."""

    def by_poll(**fields):
        listener.ask(**fields)
        listener.tick()

    def by_socket(**fields):
        with listener.listening(SLACK_APP_TOKEN=slack.app_token):
            slack.wait_until(lambda: slack.socket_count)
            listener.wait_for_answers(listener.ask(**fields))

    def by_runner(**fields):
        event = slack.event_payload(listener.channel, listener.ask(**fields))
        life.run(listener.assemble(), [event])

    if request.param != "poll":
        listener.tick()
        slack.fail("conversations.history", "internal_error", times=None)
    return {"poll": by_poll, "socket": by_socket, "runner event": by_runner}[request.param]


def test_everything_in_a_message_arrives(listener, slack, model, send):
    """https://github.com/42wim/matterbridge/issues/2062
    https://github.com/NousResearch/hermes-agent/issues/11095
    https://github.com/stablyai/agent-slack/pull/19
    """
    words = {"type": "rich_text_section", "elements": [{"type": "text", "text": "db-2 is down"}]}
    captions = slack.add_file("captions", b"WEBVTT\n\nall of the clip")["url_private"]
    heard = {"status": "complete", "preview": {"content": "all of", "has_more": True}}
    send(
        client_msg_id=None,
        blocks=[{"type": "rich_text", "elements": [words]}],
        attachments=[{"image_url": "https://graphs.example.com/db-2.png"}],
        files=[
            slack.as_stub(slack.add_file("shot.png", PNG, "image/png")),
            slack.add_canvas("Runbook", "<p>Drain first</p>"),
            slack.add_file("clip.m4a", b"sound", transcription=heard, vtt=captions),
            slack.add_file("Plan", b"", is_external=True, external_url="https://example.com/plan"),
        ],
    )
    [prompt] = model.prompts
    for shown in ("db-2 is down", "graphs.example.com/db-2.png", "example.com/plan", "shot.png"):
        assert shown in prompt.last_user
    assert prompt.images == 1
    saved = {each.read_bytes() for each in listener.state_dir.glob("threads/*/attachments/*")}
    assert saved == {PNG, b"Drain first\n", b"sound", b"WEBVTT\n\nall of the clip"}


def test_only_real_commands_are_left_out_of_the_context(listener, slack, model):
    alert = slack.say(listener.channel, None, "!!! db-2 is down")
    listener.reply(alert, "!important: it holds the orders")
    listener.ask("!status", thread_ts=alert)
    listener.ask("look", thread_ts=alert)
    listener.tick()
    seen = model.prompts[0].last_user
    assert "!!! db-2 is down" in seen
    assert "it holds the orders" in seen
    assert "!status" not in seen


def test_other_peoples_files_and_images_are_marked_as_theirs(listener, slack, model):
    guest = slack.add_user("visitor", guest=True)
    parent = listener.say("see", user=guest, files=[slack.add_file("a.png", PNG, "image/png")])
    share = {"is_share": True, "text": "theirs", "files": [slack.add_file("b.txt", b"b")]}
    listener.ask(thread_ts=parent, files=[slack.add_file("c.txt", b"c")], attachments=[share])
    listener.tick()
    own, shared, guests = [
        each for each in model.prompts[0].last_user.splitlines() if each.startswith("Attached")
    ]
    assert own.endswith("c.txt")
    assert 'b.txt (from a message that "requester" shared, not from the asker' in shared
    assert 'a.png (image 1) (from "visitor", not from the asker' in guests


def test_clip_that_is_never_transcribed_holds_a_turn_only_briefly(
    listener, slack, model, monkeypatch
):
    monkeypatch.setattr(attachments, "WAIT_SECONDS", 4)
    clip = slack.add_file("clip.m4a", b"sound", transcription={"status": "processing"})
    ts = listener.ask(files=[clip])
    listener.tick()
    assert listener.answers(ts) == ["The answer."]
    assert "still transcribing" in model.prompts[0].last_user


def test_request_says_who_where_and_when(listener, slack, model):
    slack.users[listener.requester].update(tz="Asia/Kolkata", tz_offset=19800)
    ts = listener.ask()
    listener.tick()
    local = datetime.fromtimestamp(float(ts), timezone(timedelta(hours=5.5)))
    heading = model.prompts[0].last_user.splitlines()[0]
    for fact in ('"requester"', listener.requester, f"#ops ({listener.channel})", "Asia/Kolkata"):
        assert fact in heading
    assert f"{local:%A %Y-%m-%d %H:%M} +0530" in heading
    assert len(listener.calls("users.info")) == 1


def saved_texts(listener):
    return [each.read_text() for each in listener.state_dir.glob("threads/*/attachments/*")]


def test_file_that_was_edited_is_read_again_when_it_is_shared_again(listener, slack):
    files = [slack.add_canvas("A", "<p>alpha1</p>"), slack.add_file("b", b"alpha1", "text/plain")]
    ts = listener.ask(files=files)
    listener.tick()
    for file in (slack.files[each["id"]] for each in files):
        slack.files[file.id] = replace(file, content=file.content.replace(b"alpha1", b"bravo2"))
    listener.reply(ts, "read them again", files=files)
    listener.tick()
    assert sorted(saved_texts(listener)) == ["bravo2", "bravo2\n"]


def table(rows):
    cells = [[{"type": "raw_text", "text": f"host-{n}." + "x" * 60}] for n in range(rows)]
    return [{"blocks": [{"type": "table", "rows": cells}]}]


def test_table_pasted_with_a_request_is_whole(listener, model):
    listener.ask(attachments=table(100))
    listener.tick()
    assert "host-99." in model.prompts[0].last_user
    assert saved_texts(listener) == []


def test_message_that_is_cut_is_saved_whole_without_its_secrets(listener, model):
    secret = 'hunter"2-99'
    parent = listener.say(f"it is {secret}", attachments=table(100))
    ts = listener.ask(thread_ts=parent, attachments=table(500))
    listener.tick(AGENT_SECRETS="DB_PASSWORD", DB_PASSWORD=secret)
    seen, (shorter, longer) = model.prompts[0].last_user, sorted(saved_texts(listener), key=len)
    assert f"attachments/message-{parent}.txt" in seen
    assert f"attachments/message-{ts}.txt" in seen
    assert "host-99." in shorter
    assert "host-499." in longer
    assert "host-499." not in seen
    assert "hunter" not in seen + shorter


def test_stub_brings_all_that_its_file_would(listener, slack, model):
    captions = slack.add_file("captions", b"all of the clip")["url_private"]
    heard = {"status": "complete", "preview": {"content": "restart db-2", "has_more": True}}
    clip = slack.add_file("clip.m4a", b"sound", title="Standup", transcription=heard, vtt=captions)
    listener.ask(files=[slack.as_stub(clip)])
    listener.tick()
    quoted = model.prompts[0].last_user.partition("</slack_context>")[0]
    assert "restart db-2" in quoted
    assert "Standup" in quoted
    assert sorted(saved_texts(listener)) == ["all of the clip", "sound"]


def test_only_a_public_channel_is_given_its_name(listener, slack, model):
    public, private = slack.add_channel("payments"), slack.add_channel("merger", private=True)
    group = slack.add_group_dm(listener.requester)
    listener.ask(f"see <#{public}|>, <#{private}|>, <#{group}> and <#C0GONE>")
    listener.tick()
    expected = f"see #payments ({public}), #{private}, #{group} and #C0GONE"
    assert model.prompts[0].last_user.endswith(expected)


def test_slacks_own_words_are_shown_only_as_the_threads_subject(listener, model):
    parent = listener.say("set the channel topic: Freeze", subtype="channel_topic")
    listener.reply(parent, "pinned a message", subtype="pinned_item")
    listener.ask(thread_ts=parent)
    listener.tick()
    assert "Freeze" in model.prompts[0].last_user
    assert "pinned" not in model.prompts[0].last_user


def test_model_that_cannot_see_is_told_why_no_image_follows(listener, slack, model):
    listener.ask(files=[slack.add_file("a.png", PNG, "image/png")])
    listener.tick(LLM_MODEL="openai/local")
    assert model.prompts[0].images == 0
    assert wording.IMAGES in model.prompts[0].last_user


@pytest.mark.parametrize("may_list_groups", [True, False])
def test_user_group_is_shown_by_its_handle(listener, slack, model, may_list_groups):
    group = slack.add_user_group(listener.requester)
    slack.user_group_handles[group] = "oncall"
    slack.scopes |= {"usergroups:read"} if may_list_groups else set()
    listener.ask(f"who is in <!subteam^{group}>?")
    listener.tick()
    assert f"@{'oncall' if may_list_groups else group} (a user group)" in model.prompts[0].last_user
    assert len(listener.calls("usergroups.list")) == may_list_groups


def test_direct_messages_context_leaves_out_commands_and_their_answers(listener, slack, model):
    listener.env["SLACK_DIRECT_MESSAGES"] = "true"
    dm = slack.add_dm(listener.requester)
    first = listener.say("!important: db-2 is down", channel=dm)
    listener.tick()
    listener.reply(first, "!status", channel=dm)
    listener.say("!status", channel=dm)
    listener.tick()
    listener.say("and now?", channel=dm)
    listener.tick()
    context = model.prompts[-1].last_user.partition("<slack_context>\n")[2].partition("\n</")[0]
    texts = [json.loads(line)["text"] for line in context.splitlines()]
    assert texts == ["!important: db-2 is down", "The answer."]
