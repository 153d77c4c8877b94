import pytest

from slack_listener.errors import Unavailable
from slack_listener.simulator import HttpResponse
from slack_listener.slack import markup
from slack_listener.slack.files import FileRefused


@pytest.fixture
def receive(slack, workspace, channel, person):
    def shared(file):
        slack.say(channel, person, "look", files=[file])
        return workspace.reader.history_page(channel, 0).messages[-1]

    return shared


@pytest.fixture
def download(workspace, tmp_path):
    def saved(file):
        workspace.files.download(file, tmp_path / "saved")
        return (tmp_path / "saved").read_text()

    return saved


def test_a_stub_is_resolved(slack, workspace, receive, download):
    """https://github.com/NousResearch/hermes-agent/issues/11095"""
    [stub] = receive(slack.as_stub(slack.add_file("log.txt", b"content", "text/plain"))).files
    assert download(stub) == "content"
    [resolved], _ = workspace.files.resolve(stub)
    assert (resolved.name, resolved.mimetype) == ("log.txt", "text/plain")


@pytest.mark.parametrize("is_stub", [False, True])
def test_a_canvas_arrives_as_text(slack, receive, download, is_stub):
    """https://github.com/stablyai/agent-slack/pull/19"""
    canvas = slack.add_canvas(
        "Runbook",
        "<style>p {}</style><h1>Restart</h1><ul><li class='checked'>drain &amp; stop</li></ul>"
        '<p><a href="https://example.com">More</a></p><pre>a\n  b</pre>'
        "<table><tr><td><p>up</p></td><td>up</td></tr></table>",
    )
    [file] = receive(slack.as_stub(canvas) if is_stub else canvas).files
    assert list(filter(None, download(file).split("\n"))) == [
        *("# Restart", "- [x] drain & stop", "More (https://example.com)"),
        *("```", "a", "  b", "```", "| up  | up |"),
    ]


def test_the_sign_in_page_is_not_taken_for_a_canvas(slack, receive, download):
    slack.scopes.discard("files:read")
    with pytest.raises(FileRefused, match="files:read"):
        download(receive(slack.add_canvas("Runbook", "<p>text</p>")).files[0])


def test_an_external_file_gives_its_address_and_is_not_fetched(slack, receive, download):
    address = "https://docs.example.com/d/1"
    message = receive(slack.add_file("Plan", b"", is_external=True, external_url=address))
    assert address in markup.readable(message.attached)
    with pytest.raises(FileRefused, match=address):
        download(message.files[0])
    assert "download" not in [call.method for call in slack.calls]


def test_a_long_clip_brings_its_whole_transcript(slack, receive, download):
    whole = slack.add_file("captions", b"WEBVTT\n\nrestart db-2 but not db-3")["url_private"]
    heard = {"status": "complete", "preview": {"content": "restart db-2", "has_more": True}}
    message = receive(slack.add_file("clip.m4a", b"sound", transcription=heard, vtt=whole))
    assert message.attached == "File clip.m4a, transcript: restart db-2…"
    assert [download(each) for each in message.files] == [
        "sound",
        "WEBVTT\n\nrestart db-2 but not db-3",
    ]


def test_a_transcript_that_is_not_ready_is_worth_another_try(slack, receive, download):
    message = receive(slack.add_file("clip.m4a", b"sound", transcription={"status": "processing"}))
    with pytest.raises(Unavailable, match="still transcribing"):
        download(message.files[1])


@pytest.mark.parametrize(
    ("file", "why"),
    [
        ({"id": "F0", "mode": "tombstone"}, "deleted"),
        ({"id": "F0", "file_access": "check_file_info"}, "file_not_found"),
        ({"id": "F0", "url_private": "https://["}, "not stored in Slack"),
    ],
)
def test_a_file_that_cannot_be_had_says_why(receive, download, file, why):
    with pytest.raises(FileRefused, match=why):
        download(receive(file).files[0])


def test_a_download_that_is_cut_short_is_not_saved(slack, receive, download):
    headers = {"Content-Length": "100", "Connection": "close"}
    slack.fail("download", HttpResponse(200, b"half", "text/plain", headers))
    with pytest.raises(Unavailable):
        download(receive(slack.add_file("a.txt", b"a")).files[0])


def test_a_download_stops_at_the_limit_whatever_size_was_claimed(slack, connect, receive, tmp_path):
    [file] = receive(slack.add_file("big", bytes(100_000), size=1)).files
    workspace = connect(slack, SLACK_FILE_LIMIT_MB="0.001")
    with pytest.raises(FileRefused, match="over the limit"):
        workspace.files.download(file, tmp_path / "big")
    assert workspace.directory.me.user == slack.bot_user_id


def test_a_ticket_and_its_files_reach_the_agent(listener, slack, model):
    words = {"type": "rich_text_section", "elements": [{"type": "text", "text": "db-2 is down"}]}
    files = [
        slack.as_stub(slack.add_file("a.log", b"the log")),
        slack.add_canvas("B", "<p>Steps</p>"),
    ]
    body = [{"type": "rich_text", "elements": [words]}]
    ticket = slack.say(listener.channel, None, "New ticket", blocks=body, files=files)
    listener.ask(thread_ts=ticket)
    listener.tick()
    assert "db-2 is down" in model.prompts[0].last_user
    saved = listener.work(ticket).parent.glob("attachments/*")
    assert sorted(each.read_text() for each in saved) == ["Steps\n", "the log"]
