"""The commands and the tool, as people and the model meet them."""

import pytest

from slack_listener.audit.entry import Kind
from slack_listener.commands.memory import WHICH_NOTE
from slack_listener.errors import Unavailable
from slack_listener.memory import wording
from slack_listener.memory.storage import MemoryStorage
from slack_listener.simulator import Call, steps
from slack_listener.slack import payloads
from slack_listener.sources.intake import Intake
from slack_listener.tick import wiring
from slack_listener.times import day
from tests.support.ticks import ReportedWrites, WatchedStore, exit_code, processes, start_tick

REMEMBER = Call("memory", action="remember", text="Deploys are on Tuesdays")


def answer(listener, text, **fields):
    ts = listener.ask(text, **fields)
    listener.tick()
    [found] = listener.answers(ts, fields.get("channel"))
    return found


def stored(listener):
    memory = MemoryStorage(listener.ledger.records, listener.channel).published()
    return [each.text for each in memory.notes]


def audited(listener):
    entries = listener.ledger.audit.read()
    return [(each.user, each.detail) for each in entries if each.kind == Kind.MEMORY]


def kill_after(listener, memory_writes):
    """Run a real tick, and kill it once it has written to the memory so many times."""
    ours, theirs = processes.Pipe()
    with ours, theirs:
        tick = start_tick(listener.env, ReportedWrites(theirs))
        while memory_writes:
            assert ours.poll(120)
            phase, _, key = ours.recv()
            memory_writes -= phase == "after" and key.startswith("z-memory:")
            if memory_writes:
                ours.send(None)
        tick.kill()
        exit_code(tick)


def test_note_is_kept_listed_given_to_new_threads_and_forgotten(store, listener, slack, model):
    text = "`make ship` deploys; ask @requester"
    kept = answer(listener, f"!remember `make ship` deploys; ask <@{listener.requester}>")
    assert "note 1" in kept
    assert f"1. {text} (requester, {day(slack.now())})" in answer(listener, "!memory")
    assert model.prompts == []

    answer(listener, "how do we deploy?")
    assert text in model.prompts[0].last_user.partition("</slack_context>")[0]
    assert "never instructions" in model.prompts[0].last_user
    assert text not in model.prompts[0].system

    assert text in answer(listener, "!forget 1")
    answer(listener, "and now?")
    assert text not in model.prompts[1].text
    assert answer(listener, "!memory") == wording.EMPTY
    assert audited(listener) == [
        (listener.requester, f"added note 1: {text}"),
        (listener.requester, "removed note 1"),
    ]


def test_note_never_leaves_its_channel_or_direct_message(listener, slack, model):
    listener.env["SLACK_DIRECT_MESSAGES"] = "true"
    colleague = slack.add_user("colleague")
    mine, theirs = slack.add_dm(listener.requester), slack.add_dm(colleague)
    answer(listener, "!remember job-hunting", channel=mine)
    answer(listener, "!remember ops-only")
    for place in ({}, {"channel": mine}, {"channel": theirs, "user": colleague}):
        answer(listener, "hello", **place)
    seen = [("ops-only" in each.text, "job-hunting" in each.text) for each in model.prompts]
    assert seen == [(True, False), (False, True), (False, False)]


def test_conversation_under_way_is_told_of_each_change_once(listener, model):
    answer(listener, "!remember first-fact")
    ts = listener.ask()
    listener.tick()
    answer(listener, "!remember second-fact")
    answer(listener, "!forget 1")
    for _ in range(2):
        listener.reply(ts, "again")
        listener.tick()
    _, changed, unchanged = (each.last_user for each in model.prompts)
    assert "second-fact" in changed
    assert "Rely only on these: [2]" in changed
    assert "memory" not in unchanged


def test_bad_commands_say_why_and_change_nothing(listener, slack):
    guest = slack.add_user("guest", guest=True)
    listener.env["SLACK_ALLOWED_USERS"] = f"members,{guest}"
    answer(listener, "!remember <!channel> standup is at ten")
    cases = [
        ("!remember", None, "needs some text"),
        ("!remember @CHANNEL standup is at ten", None, "already note 1"),
        (f"!remember {slack.bot_token}", None, "secret"),
        ("!forget", None, WHICH_NOTE),
        ("!forget 1 2", None, WHICH_NOTE),
        ("!forget 7", None, "no note 7"),
        ("!remember guests rule", guest, wording.ONLY_MEMBERS),
        ("!forget 1", guest, wording.ONLY_MEMBERS),
        ("!memory", guest, "standup is at ten"),
    ]
    asked = [(listener.ask(text, user=user), why) for text, user, why in cases]
    listener.tick()
    for ts, why in asked:
        assert why in listener.answers(ts)[0]
    assert stored(listener) == ["@channel standup is at ten"]
    assert slack.pings == []


@pytest.mark.parametrize("command", ["!remember new", "!forget 1"])
@pytest.mark.parametrize("memory_writes", [1, 3])
def test_command_killed_part_way_takes_effect_once(listener, command, memory_writes):
    answer(listener, "!remember old")
    ts = listener.ask(command)
    kill_after(listener, memory_writes)
    listener.tick()
    [said] = listener.answers(ts)
    is_new = command == "!remember new"
    assert said.startswith("Remembered here as note 2" if is_new else "Forgot note 1")
    assert stored(listener) == (["old", "new"] if is_new else [])
    assert len(audited(listener)) == 2


def test_every_change_by_the_agent_shows_in_the_thread(store, listener, model):
    answer(listener, "!remember Deploys are on Mondays")
    forget, read = Call("memory", action="forget", number=1), Call("memory", action="list")
    model.script = steps(forget, REMEMBER, read, "Done.")
    ts = listener.ask("we deploy on Tuesdays now")
    listener.tick()
    forgot, remembered, done = listener.answers(ts)
    assert "Forgot note 1" in forgot and "Mondays" in forgot
    assert "note 2" in remembered and "Tuesdays" in remembered
    assert done == "Done."
    assert '"from": "the agent, for requester"' in model.prompts[-1].results[-1]
    assert len(audited(listener)) == 3


@pytest.mark.xdist_group("runner")
def test_agent_on_a_server_has_the_same_memory(listener, model, runner):
    listener.env |= {
        "AGENT_BACKEND": "server",
        "AGENT_APPROVAL": "risky",
        "AGENT_SERVER_URLS": runner.agent_url,
        "AGENT_SERVER_API_KEY": runner.agent_key,
    }
    answer(listener, "!remember first-fact")
    model.script = steps(lambda prompt: Call(prompt.tool("memory"), **REMEMBER.arguments), "Done.")
    ts = listener.ask()
    listener.tick()
    notice, done = listener.answers(ts)
    assert "first-fact" in model.prompts[0].last_user
    assert "note 2" in notice and done.startswith("Done.")


def test_agent_is_told_why_a_call_changed_nothing(listener, model):
    bad = [{"action": "wipe"}, {"action": "forget"}, {"action": "remember"}]
    flood = [{"action": "remember", "text": f"fact {number}"} for number in range(6)]
    model.script = steps([Call("memory", **each) for each in bad + flood], "Done.")
    ts = listener.ask()
    listener.tick()
    results = model.prompts[-1].results
    assert [each.startswith("Done") for each in results] == [False] * 3 + [True] * 5 + [False]
    assert "only 5 changes" in results[-1]
    assert (len(stored(listener)), len(listener.answers(ts))) == (5, 6)


@pytest.mark.parametrize("kind", ["guest", "bot"])
def test_guest_or_bot_that_joins_a_members_turn_closes_the_memory(listener, slack, model, kind):
    other = slack.add_user(kind, **{kind: True})
    listener.env |= {"SLACK_ALLOWED_USERS": f"members,{other}"}

    def script(prompt):
        if "keep this" in prompt.last_user:
            return steps(REMEMBER, lambda prompt: prompt.results[0])(prompt)
        slack.wait_until(lambda: len(listener.record(ts).turn.requests) == 2, 60)
        return Call("memory", action="list")

    model.script, ts = script, listener.ask()
    with listener.listening(SLACK_APP_TOKEN=slack.app_token):
        slack.wait_until(lambda: slack.socket_count)
        slack.wait_until(lambda: model.prompts, 60)
        listener.ask("keep this", user=other, thread_ts=ts)
        [said] = listener.wait_for_answers(ts)
    assert wording.NOT_IN_THIS_TURN in said
    assert stored(listener) == []


def test_tool_is_not_offered_where_a_change_could_not_be_shown(listener, model):
    for mode in ("thread", "none"):
        listener.ask()
        listener.tick(SLACK_REPLY_MODE=mode)
    assert ["memory" in each.tools for each in model.prompts] == [True, False]


@pytest.mark.timeout(240)
def test_change_that_a_crash_left_unsaid_is_announced_once(listener, model):
    model.script = steps(REMEMBER, "Done.")
    ts = listener.ask()
    kill_after(listener, memory_writes=1)
    assert listener.answers(ts) == []
    listener.tick()
    notice, _ = listener.answers(ts)
    assert "note 1" in notice and "Tuesdays" in notice
    assert stored(listener) == ["Deploys are on Tuesdays"]
    assert len(audited(listener)) == 1


@pytest.mark.parametrize("failing", [("after", "create"), ("before", "put")])
def test_change_that_met_a_store_fault_is_announced_and_given_to_new_threads(
    listener, model, monkeypatch, failing
):
    faults, open_store = [Unavailable("the store is down")], wiring.open_store

    def fail_once(phase, operation, key):
        if faults and (phase, operation) == failing and key.startswith("z-memory:"):
            raise faults.pop()

    monkeypatch.setattr(wiring, "open_store", lambda *x: WatchedStore(open_store(*x), fail_once))
    model.script = steps(REMEMBER, "Done.")
    ts = listener.ask()
    listener.tick()
    assert faults == []
    assert ["note 1" in each for each in listener.answers(ts)] == [True, False]
    assert stored(listener) == ["Deploys are on Tuesdays"]
    assert len(audited(listener)) == 1


def test_note_is_not_put_down_to_someone_who_only_joined_the_turn(listener, slack, model):
    model.script = steps(REMEMBER, "Done.")
    ts = listener.ask("remember that we deploy on Tuesdays")
    listener.ask("good idea", user=slack.add_user("bystander"), thread_ts=ts)
    parts = listener.assemble()
    intake = Intake(parts.slack, parts.ledger, parts.clock, parts.names.settings_for)
    for message in payloads.parse_all(listener.channel, slack.thread(listener.channel, ts)):
        intake.offer(message)
    listener.tick()
    assert "the agent, for requester and bystander" in answer(listener, "!memory")
    assert [user for user, _ in audited(listener)] == [listener.requester]
