import subprocess
from pathlib import Path

from slack_listener.agent import failures
from slack_listener.agent.events import Cause
from slack_listener.simulator import steps
from tests.support.listener import run
from tests.support.sandboxes import running, unique_sleep
from tests.support.services import wait_until

ALERTS = """
[channels.alerts]
trigger = "all"
allowed_bots = ["B0CLASSIC"]
instructions = "Triage each alert."
model = "openai/gpt-4o-mini"
"""


def test_every_alert_is_triaged_with_its_channels_settings(listener, slack, model):
    alerts = slack.add_channel("alerts")
    listener.configure(ALERTS)
    alert = slack.say(alerts, None, "", attachments=[{"title": "Disk full", "text": "on db-2"}])
    ignored = [slack.say(listener.channel, None, "same bot"), listener.say("no trigger")]
    listener.tick(SLACK_CHANNEL_IDS=alerts)
    assert listener.answers(alert, alerts) == ["The answer."]
    assert [listener.answers(ts) for ts in ignored] == [[], []]
    [prompt] = model.prompts
    assert ("Triage each alert." in prompt.system, prompt.model) == (True, "gpt-4o-mini")
    assert "on db-2" in prompt.last_user.partition("</slack_context>")[0]


def test_two_bots_cannot_keep_a_thread_going(listener, slack, model):
    ts = slack.say(listener.channel, None, listener.mention)
    for _ in range(5):
        listener.tick(SLACK_ALLOWED_BOTS="B0CLASSIC")
        slack.say(listener.channel, None, f"{listener.mention} and you?", thread_ts=ts)
    assert len(listener.answers(ts)) == 3


def test_bot_that_answers_each_reply_with_a_new_message_is_cut_off(listener, slack):
    asked = []
    while not asked or listener.answers(asked[-1]):
        asked.append(slack.say(listener.channel, None, listener.mention))
        listener.tick(SLACK_ALLOWED_BOTS="B0CLASSIC", SLACK_REQUESTS_PER_HOUR="2")
        assert len(asked) <= 5  # Two turns, and a refusal in each hour of the clock.


def test_action_that_a_bot_asked_for_has_no_decider_until_a_person_takes_over(
    listener, slack, model
):
    listener.env["SLACK_ALLOWED_BOTS"] = "B0CLASSIC"
    model.script = steps(run("touch ran", "HIGH"), "Done.")
    ts = slack.say(listener.channel, None, listener.mention)
    for text in ("!approve", "go on", "!approve"):
        listener.tick()
        assert not (listener.work(ts) / "ran").exists()
        listener.reply(ts, text)
    listener.tick()
    assert (listener.work(ts) / "ran").exists()


def test_each_thread_gets_its_own_fresh_clone(listener, model):
    origin = listener.folder / "origin"

    def commit(text):
        (origin / "file").write_text(text)
        for arguments in ("add .", "-c user.name=t -c user.email=t@example.com commit -qm change"):
            subprocess.run(["git", "-C", origin, *arguments.split()], check=True)

    subprocess.run(["git", "init", "-q", origin], check=True)
    listener.configure(f'[channels.ops]\nrepository = "{origin}"')
    model.script = steps(
        run("cd repository; echo ' edited' >> file; git status -s"), lambda p: p.results[0]
    )
    asked = []
    for text in ("one", "two"):
        commit(text)
        asked.append(listener.ask())
        listener.tick()
    contents = [(listener.work(ts) / "repository/file").read_text() for ts in asked]
    assert contents == ["one edited\n", "two edited\n"]
    assert "file" in listener.answers(asked[0])[0].partition("M")[2]
    assert sum(each.is_dir() for each in (listener.state_dir / "repositories").iterdir()) == 1
    files = filter(Path.is_file, listener.work(asked[0]).rglob("*"))
    assert {each.stat().st_nlink for each in files} == {1}


def test_repository_that_cannot_be_cloned_is_a_clear_failure(listener):
    ts = listener.ask()
    listener.tick(AGENT_REPOSITORY=str(listener.folder / "missing"))
    assert listener.answers(ts) == [failures.NOTICES[Cause.REPOSITORY]]
    assert "missing' does not appear to be a git repository" in listener.log


def test_failed_set_up_is_posted_as_text_without_secrets_and_the_request_is_answered(listener):
    listener.configure("""[channels.ops]\nsetup = 'echo "@channel $KEY" of-the-listener; exit 2'""")
    ts = listener.ask()
    listener.tick(AGENT_SECRETS="KEY", KEY="abcdefgh", GITHUB_TOKEN="of-the-listener")
    notice, answer = listener.answers(ts)
    assert "The set-up failed" in notice
    assert "channel [secret] [secret]\n[exit code 2]" in notice
    assert (answer, listener.slack.pings) == ("The answer.", [])


def test_set_up_dies_with_the_tick_and_the_next_tick_begins_it_again(listener, model):
    sleep, ts = unique_sleep(), listener.ask()
    listener.env |= {"AGENT_SETUP": f"touch half; setsid {sleep}", "SLACK_LEASE_SECONDS": "2"}
    tick = listener.spawn()
    wait_until(lambda: running(sleep), "the set-up")
    tick.kill()
    tick.wait()
    wait_until(lambda: not running(sleep), "the set-up to end")
    model.script = steps(run("echo files: *"), lambda prompt: prompt.results[0])
    listener.tick(AGENT_SETUP="touch whole")
    assert "files: whole" in listener.answers(ts)[0]
