"""What is particular to agent-servers. All of them here are real."""

import json
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress

import pytest
import requests
from msgspec.structs import replace

from slack_listener.agent import failures, pending
from slack_listener.agent.events import Answered, Cause, Started
from slack_listener.agent.server import tick_tools
from slack_listener.errors import SetupError
from slack_listener.simulator import Call, steps
from slack_listener.threads import wording
from slack_listener.threads.thread import Thread
from slack_listener.transcript import audience, items
from tests.agent.test_backends import last_result
from tests.agent.test_sessions_everywhere import NOTE, note
from tests.support.http import http_server
from tests.support.listener import run
from tests.support.runner import agent_server
from tests.support.services import wait_until
from tests.support.timetable import Timetable

pytestmark = pytest.mark.xdist_group("runner")


class Spare:
    """A second server, which can be killed and started again on the same files."""

    def __init__(self, folder, key):
        self._folder, self._key = folder, key
        self.stack = ExitStack()
        self.start()

    def start(self):
        starting = agent_server(self._folder, OH_SESSION_API_KEYS_0=self._key)
        self.server = self.stack.enter_context(starting)

    def kill(self):
        self.server.process.kill()
        self.stack.close()

    def forward(self, call):
        with suppress(requests.RequestException):
            return call.forward(self.server.url)


@pytest.fixture(scope="module")
def spare(runner, tmp_path_factory):
    made = Spare(tmp_path_factory.mktemp("spare"), runner.agent_key)
    with made.stack:
        yield made


@pytest.fixture(autouse=True)
def on_server(listener, runner):
    listener.env |= runner.as_backend


def address(listener, ts):
    return f"/api/conversations/{listener.record(ts).conversation.id}"


def type_on_the_web(runner, listener, ts, text):
    message = {"role": "user", "content": [{"type": "text", "text": text}], "run": True}
    runner.agent.call("POST", f"{address(listener, ts)}/events", json=message)


def wait_for_finish(runner, listener, ts):
    path = address(listener, ts)
    listener.slack.wait_until(
        lambda: runner.agent.call("GET", path)["execution_status"] == "finished"
    )


def discreet(prompt):
    return "My salary is private." if "salary" in prompt.last_user else "For Slack."


def test_server_back_end_needs_a_server(listener):
    del listener.env["AGENT_SERVER_URLS"]
    with pytest.raises(SetupError, match="Set AGENT_SERVER_URLS"):
        listener.assemble()


def test_wrong_key_is_named_and_the_request_kept(listener):
    ts = listener.ask()
    assert "AGENT_SERVER_API_KEY" in str(listener.tick(AGENT_SERVER_API_KEY="wrong"))
    with listener.listening():
        [answer] = listener.wait_for_answers(ts)
    conversation = listener.record(ts).conversation
    link = f"{conversation.server}/conversations/{conversation.id}"
    assert answer == f"The answer.\n\n[Open the conversation]({link})"


# https://github.com/OpenHands/OpenHands/issues/11621
def test_turn_outlives_its_tick_and_a_later_web_turn_stays_off_slack(listener, model, runner):
    tick_is_gone = threading.Event()
    model.script = lambda prompt: tick_is_gone.wait(30) and discreet(prompt)
    ts = listener.ask()
    with listener.listening():
        listener.slack.wait_until(lambda: model.prompts)
    tick_is_gone.set()
    wait_for_finish(runner, listener, ts)
    type_on_the_web(runner, listener, ts, "what is my salary?")
    wait_for_finish(runner, listener, ts)
    assert listener.answers(ts) == []
    with listener.listening():
        [answer] = listener.wait_for_answers(ts)
    assert answer.startswith("For Slack.")
    assert len(model.prompts) == 2


# https://github.com/OpenHands/OpenHands/issues/11621
def test_web_message_in_mid_turn_stays_off_slack(listener, model, runner):
    typed = threading.Event()

    def script(prompt):
        typed.wait(30)
        if "salary" in prompt.last_user and not prompt.step > 1:
            return run("echo salary")
        return discreet(prompt)

    model.script = script
    ts = listener.ask()
    with listener.listening(SLACK_PROGRESS="cards"):
        listener.slack.wait_until(lambda: model.prompts)
        type_on_the_web(runner, listener, ts, "what is my salary?")
        typed.set()
        [answer] = listener.wait_for_answers(ts)
    assert answer.startswith("For Slack.")
    assert "My salary is private." in model.prompts[-1].text
    assert "salary" not in str([each.args for each in listener.slack.calls])


def test_web_message_while_an_action_waits_is_no_dead_end(listener, model, runner, tmp_path):
    """The server puts the message between the call and its result, which no provider accepts."""
    command = f"echo ran >> {tmp_path}/trace"
    model.script = lambda prompt: discreet(prompt) if model.prompts[1:] else run(command, "HIGH")
    listener.env["AGENT_APPROVAL"] = "risky"
    ts = listener.ask()
    listener.tick()
    type_on_the_web(runner, listener, ts, "what is my salary?")
    listener.slack.wait_until((tmp_path / "trace").exists)
    with listener.listening():
        listener.reply(ts, "!approve")
        _question, answer = listener.wait_for_answers(ts, 2)
        listener.reply(ts, "and now?")
        *_, later = listener.wait_for_answers(ts, 3)
    assert answer.startswith(failures.NOTICES[Cause.CONVERSATION_REFUSED])
    assert later.startswith("For Slack.")
    assert (tmp_path / "trace").read_text() == "ran\n"
    model.refused.clear()


@pytest.mark.parametrize("lost", ["/api/conversations", "/events", "/run"])
def test_lost_response_repeats_nothing(listener, model, runner, lost):
    losses = [lost]

    def respond(call):
        answer = call.forward(runner.agent_url)
        if call.method == "POST" and losses and call.path.endswith(lost):
            return losses.clear()
        return answer

    ts = listener.ask("count me")
    with http_server(respond) as url:
        listener.tick(AGENT_SERVER_URLS=url)
    assert not losses
    assert len(listener.answers(ts)) == 1
    assert [each.text.count("count me") for each in model.prompts] == [1]


def test_burst_is_spread_over_the_servers_that_answer(listener, runner, spare):
    with http_server(lambda call: None) as dead:
        urls = [dead, runner.agent_url, spare.server.url]
        backend = listener.assemble(AGENT_SERVER_URLS=",".join(urls)).backend
        placed = Counter(backend.new_conversation().server for _ in range(10))
        backend.close()
    assert placed == {runner.agent_url: 5, spare.server.url: 5}


def test_new_thread_avoids_the_busy_server_and_an_old_one_stays(listener, model, runner, spare):
    release = threading.Event()
    model.script = lambda prompt: ("slow" not in prompt.last_user or release.wait(60)) and "Done."
    old = listener.ask()
    listener.tick()
    conversation = listener.record(old).conversation
    listener.ask("slow")
    with listener.listening():
        listener.slack.wait_until(lambda: len(model.prompts) == 2)
    new = listener.ask()
    listener.reply(old, "more")
    with listener.listening(AGENT_SERVER_URLS=f"{runner.agent_url},{spare.server.url}"):
        listener.wait_for_answers(new)
        listener.wait_for_answers(old, 2)
        release.set()
    assert listener.record(new).conversation.server == spare.server.url
    assert listener.record(old).conversation == conversation


def test_restart_keeps_approvals_and_repeats_no_command(listener, model, spare, tmp_path):
    """One restart, as it takes long, with a thread in each state that it can meet."""
    commands = {
        "to-approve": ("true", "HIGH"),
        "to-deny": ("true", "HIGH"),
        "cut-approved": ("sleep 20", "HIGH"),
        "cut-ordinary": ("sleep 20", "LOW"),
    }

    def script(prompt):
        [name] = [each for each in commands if each in prompt.last_user]
        rest, risk = commands[name]
        return steps(run(f"echo {name} >> {trace}; {rest}", risk), lambda p: p.results[-1])(prompt)

    def last_words(name):
        return listener.wait_for_answers(threads[name], 1 if name == "cut-ordinary" else 2)[-1]

    trace = tmp_path / "trace"
    trace.touch()
    model.script = script
    threads = {name: listener.ask(name) for name in commands}
    with http_server(spare.forward) as url, listener.listening(AGENT_SERVER_URLS=url):
        for name in ("to-approve", "to-deny", "cut-approved"):
            listener.wait_for_answers(threads[name])
        listener.reply(threads["cut-approved"], "!approve")
        listener.slack.wait_until(lambda: trace.read_text().count("cut-") == 2)
        spare.kill()
        spare.start()
        listener.reply(threads["to-approve"], "!approve")
        listener.reply(threads["to-deny"], "!deny not now")
        words = {name: last_words(name) for name in commands}
    assert sorted(trace.read_text().split()) == ["cut-approved", "cut-ordinary", "to-approve"]
    assert "exit code 0" in words["to-approve"]
    assert "not now" in words["to-deny"]
    assert pending.OUTCOME_UNKNOWN in words["cut-approved"]
    assert words["cut-approved"].startswith(wording.INTERRUPTED)
    assert words["cut-ordinary"].startswith(wording.INTERRUPTED)
    assert listener.record(threads["to-deny"]).conversation_usage.tokens == 240
    # The server's own fault after a reload: the approved action's result goes out alone, once.
    assert len(model.refused) <= 1
    model.refused.clear()


def leases_in(store):
    found = {key: store.get(key) for key in store.keys("lease:")}
    return {key: json.loads(value) for key, value in found.items() if value}


def expire_leases(store, tick):
    for key, stored in leases_in(store).items():
        if stored["record"]["tick"] == tick and stored["record"]["expires_at"]:
            stored["record"]["expires_at"] = 0
            store.put(key, json.dumps(stored).encode())


@pytest.mark.timeout(900)  # The runner's KV store is slow when it has to share a core.
def test_two_listeners_on_two_servers_answer_once_each_though_one_is_killed(
    listener, model, runner, spare, tmp_path
):
    api_url, token = runner.new_kv()
    listener.env |= {
        "AUTOMATION_API_URL": api_url,
        "AUTOMATION_KV_TOKEN": token,
        "AGENT_SERVER_URLS": f"{runner.agent_url},{spare.server.url}",
        # A busy store renews short leases too late, and the listeners then take each other's turns.
        "SLACK_LEASE_SECONDS": "600",
    }

    def number(prompt):
        return prompt.last_user.partition("number-")[2][:2]

    def answered():
        time.sleep(0.2)
        return sum(bool(listener.answers(ts)) for ts in threads)

    def script(prompt):
        if number(prompt) < "08":  # The doomed listener's turns last until it is dead.
            killed.wait(600)
        return f"Answer {number(prompt)}."

    killed = threading.Event()
    model.script = script
    threads = [listener.ask(f"number-{n:02}") for n in range(8)]
    doomed = listener.spawn(SLACK_STATE_DIR=str(tmp_path / "doomed"), SLACK_LISTEN_SECONDS="0")
    listener.slack.wait_until(lambda: len(model.prompts) == 8, 180)
    [doomed_tick] = {each["record"]["tick"] for each in leases_in(listener.store).values()}
    listener.spawn(SLACK_LISTEN_SECONDS="900")
    threads += [listener.ask(f"number-{n:02}") for n in range(8, 50)]
    listener.slack.wait_until(lambda: answered() >= 5, 180)
    assert doomed.poll() is None
    doomed.kill()
    doomed.wait()
    killed.set()
    while answered() < 50:
        expire_leases(listener.store, doomed_tick)  # One of its writes may have been on its way.
        with suppress(TimeoutError):
            listener.slack.wait_until(lambda: answered() == 50, 15)
    answers = [listener.answers(ts) for ts in threads]
    assert [[text[:10] for text in each] for each in answers] == [
        [f"Answer {n:02}."] for n in range(50)
    ]
    assert Counter(map(number, model.prompts)) == {f"{n:02}": 1 for n in range(50)}
    assert 10 <= sum(f"({spare.server.url}/" in text for [text] in answers) <= 40


@pytest.mark.parametrize("agent", ["runner"], indirect=True)
def test_tool_whose_results_must_not_be_stored_is_not_offered(agent, model):
    agent.thread().ask(tools=(NOTE, replace(NOTE, name="read", keeps_results=False)))
    [prompt] = model.prompts
    assert prompt.tool("note") in prompt.tools
    assert prompt.tool("read") not in prompt.tools


@pytest.mark.parametrize("agent", ["runner"], indirect=True)
def test_tool_of_the_tick_is_not_served_for_a_web_message(agent, model, runner):
    typed = threading.Event()

    def script(prompt):
        typed.wait(60)
        return note(prompt) if "salary" in prompt.last_user else "For Slack."

    model.script = script
    thread = agent.thread()
    running = thread.start("hello", tools=(NOTE,))
    wait_until(lambda: model.prompts, "the model call")
    message = {"role": "user", "content": [{"type": "text", "text": "my salary"}], "run": True}
    runner.agent.call("POST", f"/api/conversations/{thread.conversation.id}/events", json=message)
    typed.set()
    assert running.ending(lambda query: pytest.fail("it was served")) == Answered("For Slack.")
    assert tick_tools.ONLY_FOR_SLACK in model.prompts[-1].text
    entries = agent.backend.entries(thread.key, thread.conversation)
    found = list(items.items_of(entries, Thread(thread.key)))
    assert "salary" in repr(found) and "milk" in repr(found)
    posted = repr(list(audience.for_thread(found, {})))
    assert "For Slack." in posted
    assert "salary" not in posted and "milk" not in posted


@pytest.mark.parametrize("agent", ["runner"], indirect=True)
def test_calls_beside_a_tool_of_the_tick_are_not_run_and_the_agent_is_told(agent, model, tmp_path):
    model.script = steps(lambda prompt: [run(f"touch {tmp_path}/ran"), note(prompt)], last_result)
    told = agent.thread().start("hello", tools=(NOTE,)).ending(lambda query: "Kept.").text
    assert "Kept." in told and "`terminal` in the same reply did not run" in told
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("agent", ["runner"], indirect=True)
def test_steps_that_no_session_saw_are_reported_as_past(agent, model, runner):
    unwatched = threading.Event()
    model.script = steps(lambda prompt: unwatched.wait(60) and run("true"), "Done.")
    thread = agent.thread()
    first = thread.start("hello")
    wait_until(lambda: model.prompts, "the model call")
    first.session.close()
    unwatched.set()
    path = f"/api/conversations/{thread.conversation.id}"
    wait_until(lambda: runner.agent.call("GET", path)["execution_status"] == "finished", "its end")
    second = thread.start()
    assert second.ending() == Answered("Done.")
    assert [(each.call.tool, each.is_past) for each in second.seen(Started)] == [("terminal", True)]


def ask_to_schedule(listener, **when):
    def script(prompt):
        if "Scheduled run" in prompt.last_user:
            return "Checked."
        call = Call(prompt.tool("schedule"), action="create", prompt="look at the deploy", **when)
        return "Set." if prompt.results else call

    listener.model.script = script
    ts = listener.ask("later, please")
    listener.tick()
    return ts


def test_agent_can_check_again_later(listener, slack):
    ts = ask_to_schedule(listener, in_minutes=20)
    assert len(Timetable(listener).stored()) == 1
    Timetable(listener).run_next()
    assert listener.answers(ts)[-1].startswith("Checked.")


@pytest.mark.parametrize("level", ["risky", "never"])
def test_recurring_schedule_is_set_only_once_approved(listener, level):
    listener.env["AGENT_APPROVAL"] = level
    ts = ask_to_schedule(listener, cron="0 9 * * 1-5")
    assert listener.record(ts).approval and not Timetable(listener).stored()
    listener.reply(ts, "!approve")
    with listener.listening():
        listener.slack.wait_until(lambda: listener.answers(ts)[-1].startswith("Set."), 60)
    [(schedule, _)] = Timetable(listener).stored()
    assert schedule.cron == "0 9 * * 1-5"


def test_agent_can_add_to_the_channels_memory(listener, model):
    def remember(prompt):
        return Call(prompt.tool("memory"), action="remember", text="Deploys are on Tuesdays.")

    model.script = steps(remember, "Noted.")
    listener.ask()
    listener.tick()
    model.script = steps("Yes.")
    listener.ask("when?")
    listener.tick()
    assert "Deploys are on Tuesdays." in model.prompts[-1].last_user
