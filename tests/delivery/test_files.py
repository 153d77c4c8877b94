import pytest

from slack_listener.simulator import Reply, SlackSimulator, steps
from tests.support.listener import run

PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010806000000"
    "1f15c4890000000d49444154789c6360606060000000050001a5f645400000000049454e44ae426082"
)


def attached(listener, ts):
    return {
        each.name.partition("-")[2]: each.read_bytes()
        for each in listener.work(ts).parent.glob("attachments/*")
    }


def test_attachments_arrive_under_safe_names_and_images_reach_the_model(listener, slack, model):
    parent = listener.say("look", files=[slack.add_file("shot.png", PNG, mimetype="image/png")])
    listener.ask(thread_ts=parent, files=[slack.add_file("../../$(a b).txt", b"data")])
    listener.tick()
    assert attached(listener, parent) == {"shot.png": PNG, "a_b_.txt": b"data"}
    assert model.prompts[0].images == 1
    assert model.prompts[0].last_user.count("Attached file: /") == 2


def test_model_that_cannot_see_still_answers(listener, slack, model):
    ts = listener.ask(files=[slack.add_file("shot.png", PNG, mimetype="image/png")])
    listener.tick(LLM_MODEL="openai/gpt-3.5-turbo")
    assert (listener.answers(ts), model.prompts[0].images) == (["The answer."], 0)
    assert "your model cannot see" in model.prompts[0].text


def test_token_follows_a_redirect_to_slack_hosts_only(listener, slack, model):
    """https://github.com/NousResearch/hermes-agent/pull/114483"""
    with SlackSimulator() as stranger:
        inside = slack.add_file("real", b"content")["url_private_download"]
        outside = stranger.add_file("bait", b"bait")["url_private_download"]
        moved = slack.add_file("moved.txt", b"content", redirect_to=inside)
        ts = listener.ask(files=[moved, slack.add_file("away.txt", b"", redirect_to=outside)])
        listener.tick()
        assert stranger.calls == []
    assert attached(listener, ts) == {"moved.txt": b"content"}
    assert "not stored in Slack" in model.prompts[0].last_user


def test_sign_in_page_is_not_taken_for_the_file(listener, slack, model):
    slack.scopes.discard("files:read")
    ts = listener.ask(files=[slack.add_file("report.pdf", b"%PDF")])
    listener.tick()
    assert attached(listener, ts) == {}
    assert "files:read" in model.prompts[0].last_user


def test_file_over_the_limit_is_refused_without_fetching_it(listener, slack, model):
    listener.ask(files=[slack.add_file("big.bin", bytes(2000))])
    listener.tick(SLACK_FILE_LIMIT_MB="0.001")
    assert listener.calls("download") == []
    assert "over the limit of 0.001 MB" in model.prompts[0].last_user


def test_file_that_never_downloads_does_not_block_the_answer(listener, slack, model):
    slack.fail("download", "drop", times=None)
    ts = listener.ask(files=[slack.add_file("a.txt", b"a")])
    listener.tick()
    assert listener.answers(ts) == ["The answer."]
    assert "could not be fetched" in model.prompts[0].last_user


def test_image_that_the_model_refuses_is_no_dead_end(listener, slack, model):
    model.script = lambda prompt: Reply("bad image", status=400) if prompt.images else "Fine."
    ts = listener.ask(files=[slack.add_file("shot.png", PNG, mimetype="image/png")])
    listener.tick()
    listener.reply(ts, "never mind the picture")
    listener.tick()
    assert listener.answers(ts)[1:] == ["Fine."]


def test_download_that_fails_for_a_moment_is_tried_again(listener, slack):
    slack.fail("download", "drop")
    ts = listener.ask(files=[slack.add_file("a.txt", b"a")])
    listener.tick()
    assert attached(listener, ts) == {"a.txt": b"a"}


@pytest.mark.parametrize(
    ("method", "fault"),
    [
        ("upload", "503"),
        ("files.completeUploadExternal", "drop_after"),
        ("files.completeUploadExternal", "drop"),
    ],
)
def test_outbox_is_uploaded_once(listener, slack, model, method, fault):
    model.script = steps(run("mkdir -p outbox; echo report $KEY > outbox/report.txt"), "Sent.")
    slack.fail(method, fault)
    ts = listener.ask()
    listener.tick(AGENT_SECRETS="KEY", KEY="s3cr3t-value")
    model.script = lambda _: "Nothing new."
    listener.reply(ts, "thanks")
    listener.tick()
    sent = [(each.thread_ts, each.name, each.content) for each in slack.uploads]
    assert sent == [(ts, "report.txt", b"report [secret]\n")]


@pytest.mark.parametrize(
    "trick",
    [
        "mkdir outbox; ln -s {0}/.env outbox/file; ln -s {0} outbox/folder; mkfifo outbox/pipe",
        "ln -s {0} outbox",
    ],
)
def test_links_in_the_outbox_are_not_followed(listener, slack, model, trick):
    (listener.folder / ".env").write_text("# PRIVATE\n")
    model.script = steps(run(trick.format(listener.folder)), "Sent.")
    ts = listener.ask()
    listener.tick(AGENT_APPROVAL="never")
    assert slack.uploads == []
    assert listener.answers(ts)[0] == "Sent."


def test_files_past_the_limits_are_named_as_not_sent(listener, slack, model):
    model.script = steps(
        run("mkdir outbox; seq 999 > outbox/big; for n in {10..20}; do echo x > outbox/$n; done"),
        "Sent.",
    )
    ts = listener.ask()
    listener.tick(SLACK_FILE_LIMIT_MB="0.001", AGENT_APPROVAL="never")
    assert len(slack.uploads) == 10
    assert all(
        each in listener.answers(ts)[1] for each in ("`big`: it is over", "`20`: a turn sends")
    )
