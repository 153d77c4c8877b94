import pytest

from slack_listener.agent.embedded.backend import EmbeddedBackend
from slack_listener.commands import diff
from slack_listener.simulator import GitHubSimulator
from slack_listener.turn import reporter
from tests.support.listener import run
from tests.support.pull_requests import Conversation, commit, in_checkout


@pytest.fixture
def github(tmp_path):
    with GitHubSimulator(tmp_path / "github") as simulator:
        simulator.token = ""
        yield simulator


@pytest.fixture
def thread(listener, github):
    shop = github.add_repository("acme/shop", {"README": "A shop.\n"})
    listener.env["AGENT_REPOSITORY"] = shop.address
    return Conversation(listener)


def ask_for_diff(thread, **settings):
    """Returns its answer, having checked that there is just one."""
    listener = thread.listener
    before = listener.answers(thread.ts)
    listener.reply(thread.ts, "!diff")
    listener.tick(**settings)
    listener.tick(**settings)
    [answer] = listener.answers(thread.ts)[len(before) :]
    assert listener.ledger.open_claims() == {}
    return answer


def test_diff_posts_committed_and_uncommitted_changes_with_secrets_masked(thread, slack, model):
    thread.listener.env |= {"AGENT_SECRETS": "DB_KEY", "DB_KEY": "hunter-0451"}
    thread.turn(commit("first"), in_checkout('echo More. >> README; echo "$DB_KEY" > new'))
    calls = len(model.prompts)
    assert ask_for_diff(thread) == "3 files have changed in `repository`."
    [upload] = slack.uploads
    assert (upload.thread_ts, upload.name) == (thread.ts, "repository.diff")
    added = [each for each in upload.content.split() if each[:1] == b"+" and each != b"+++"]
    assert {b"+More.", b"+x", b"+[secret]"} <= set(added)
    assert len(model.prompts) == calls


def test_diff_says_why_there_is_nothing_to_show(thread, listener, slack):
    thread.ts = listener.ask("!diff")
    listener.tick()
    assert listener.answers(thread.ts) == [diff.NOT_BEGUN]
    thread.ts = None
    thread.turn(run("true"))
    assert ask_for_diff(thread) == "Nothing has changed in `repository`."
    assert ask_for_diff(thread, AGENT_REPOSITORY="") == diff.NO_REPOSITORY
    thread.turn(run("mv repository elsewhere"))
    assert "no checkout" in ask_for_diff(thread)
    assert slack.uploads == []


def test_diff_gives_a_file_for_each_repository_and_cuts_a_large_one(thread, github, slack):
    blog = github.add_repository("acme/blog", {"README": "A blog.\n"})
    thread.listener.env["AGENT_REPOSITORY"] += f",{blog.address}"
    thread.turn(run("echo x > shop/a; seq 300000 > blog/b"))
    answer = ask_for_diff(thread, SLACK_FILE_LIMIT_MB="1")
    assert "1 file has changed in `shop`" in answer
    assert "`blog` are too large" in answer
    assert [each.name for each in slack.uploads] == ["blog.diff", "shop.diff"]


def test_diff_is_answered_while_the_agent_works(thread, listener, slack):
    thread.begin(run("touch repository/a; until [ -e go ]; do sleep 0.1; done"))
    with listener.listening():
        slack.wait_until((listener.work(thread.ts) / "repository/a").exists, 60)
        listener.reply(thread.ts, "!diff")
        slack.wait_until(lambda: slack.uploads, 60)
        (listener.work(thread.ts) / "go").touch()
        answers = listener.wait_for_answers(thread.ts, 2)
    assert answers == ["1 file has changed in `repository`.", "Done."]


@pytest.mark.parametrize("method", ["chat.postMessage", "files.completeUploadExternal"])
def test_diff_is_sent_once_though_its_tick_is_killed(thread, listener, slack, method):
    thread.turn(commit("first"))
    listener.reply(thread.ts, "!diff")
    slack.hooks.append(lambda *seen: tick.kill() if seen[:2] == ("after", method) else None)
    tick = listener.spawn()
    assert tick.wait(60) == -9
    listener.tick()
    assert listener.answers(thread.ts) == ["Done.", "1 file has changed in `repository`."]
    assert len(slack.uploads) == 1


def test_report_that_crashes_is_answered(thread, listener, monkeypatch):
    thread.turn(run("true"))
    monkeypatch.setattr(EmbeddedBackend, "open_work", lambda *_, **__: 1 / 0)
    monkeypatch.setattr(listener, "expect_no_defect", lambda: None)
    assert ask_for_diff(thread) == reporter.CRASHED
    assert "ZeroDivisionError" in listener.log


@pytest.mark.xdist_group("runner")
def test_diff_works_on_an_agent_server(thread, listener, runner, slack):
    listener.env |= runner.as_backend
    thread.begin(run("echo x > repository/a"))
    listener.tick()
    assert "pull_request" not in listener.model.prompts[-1].tools
    assert ask_for_diff(thread) == "1 file has changed in `repository`."
    assert b"+++ b/a\n" in slack.uploads[0].content
