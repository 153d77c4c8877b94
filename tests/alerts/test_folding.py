"""Near-identical alerts make one investigation, and each of the others gets one answer."""

import itertools
import os
import threading
from multiprocessing.connection import wait

import pytest

from slack_listener import background
from slack_listener.alerts import folding, repeats
from slack_listener.simulator import Reply, steps
from slack_listener.slack import payloads
from slack_listener.sources.intake import Intake
from slack_listener.threads import wording
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Reason
from tests.support.listener import run
from tests.support.stand_in import StandIn
from tests.support.ticks import ReportedWrites, WatchedStore, exit_code, processes, start_tick

BOT = "B0CLASSIC"


@pytest.fixture
def alert(listener, slack):
    listener.env |= {"SLACK_TRIGGER": "bots", "SLACK_ALLOWED_BOTS": BOT}
    hosts = itertools.count(1)

    def post(what="Disk is full", state="FIRING:1", **fields):
        title = f"[{state}] {what} on web-{next(hosts)}"
        return slack.say(listener.channel, None, "", attachments=[{"title": title}], **fields)

    return post


@pytest.fixture
def fates(listener, slack):
    """Each alert's answers: `own`, `reaction`, or the alert that a pointer names."""

    def of(*alerts):
        links = {ts: ts.replace(".", "") for ts in alerts}
        return [
            [next((x for x in alerts if links[x] in text), "own") for text in listener.answers(ts)]
            + ["reaction"] * (repeats.EMOJI in slack.reactions(listener.channel, ts))
            for ts in alerts
        ]

    return of


def storm(first, count):
    return [
        ["own"],
        *[[first]] * repeats.POINTERS,
        *[["reaction"]] * (count - 1 - repeats.POINTERS),
    ]


def settle(listener):
    """On a slow store, one tick may leave some of the work to the next."""
    listener.tick()
    if listener.ledger.open_claims():
        with listener.listening():
            listener.slack.wait_until(lambda: not listener.ledger.open_claims())


def intake_of(parts, store=None):
    ledger = Ledger(store, parts.clock, 6) if store else parts.ledger
    return Intake(parts.slack, ledger, parts.clock, parts.names.settings_for)


def read(listener, ts):
    return payloads.parse(listener.channel, listener.slack.message(listener.channel, ts))


def test_thirty_alerts_in_one_poll_make_one_investigation(listener, store, stand_in, alert, fates):
    alerts = [alert() for _ in range(30)]
    other, remark = alert("Certificate expires"), listener.say("ugh, looking")
    settle(listener)
    assert fates(*alerts) == storm(alerts[0], 30)
    assert sorted(stand_in.leads) == [alerts[0], other]
    assert listener.answers(remark) == []
    assert listener.ledger.open_claims() == {}


def test_alerts_from_hours_of_downtime_make_one_investigation(listener, slack, stand_in, alert):
    listener.tick()
    alerts = []
    for _ in range(5):
        slack.clock_offset_seconds += 7200
        alerts.append(alert())
    listener.tick()
    assert stand_in.leads == alerts[:1]


def test_overlapping_ticks_agree_on_the_investigation(listener, store, stand_in, alert, fates):
    alerts = [alert() for _ in range(4)]
    together = threading.Barrier(len(alerts), timeout=60)

    def offer(ts):
        def meet(phase, operation, key):
            if (phase, operation) == ("before", "create") and key.startswith("alert:"):
                together.wait()

        parts = listener.assemble()
        intake_of(parts, WatchedStore(parts.store, meet)).offer(read(listener, ts))

    listener.ledger.header()
    background.map_all("ticks", offer, alerts)
    settle(listener)
    [first] = stand_in.leads
    assert fates(*alerts) == [["own" if ts == first else first] for ts in alerts]


def test_tick_killed_at_a_write_leaves_each_alert_one_answer(
    listener, store, stand_in, alert, fates
):
    """With KILL_MATRIX=all it is killed after each write in turn, and otherwise after a few."""
    listener.env["SLACK_REQUESTS_PER_HOUR"] = "1000"
    stride = 1 if os.environ.get("KILL_MATRIX") == "all" else 23
    for survived in itertools.count(stride // 3, stride):
        name = "".join(chr(ord("k") + int(digit)) for digit in str(survived))
        alerts = [alert(f"Service {name} is slow") for _ in range(5)]
        was_killed = kill_after(listener, survived)
        with listener.listening():
            listener.slack.wait_until(lambda found=alerts: all(fates(*found)), 60)
            listener.slack.wait_until(lambda: not listener.ledger.open_claims(), 60)
        assert fates(*alerts) == storm(alerts[0], 5), survived
        if not was_killed:
            break
    print(f"Killed after each of {survived // stride} writes.")
    assert survived > stride


def kill_after(listener, survived):
    """Run a real tick, and give it SIGKILL after a write. Returns whether it got that far."""
    ours, theirs = processes.Pipe()
    with ours, theirs:
        process, writes = start_tick(listener.env, StandIn(), ReportedWrites(theirs)), 0
        while writes <= survived and ours in wait([ours, process.sentinel], 60):
            writes += ours.recv()[0] == "after"
            if writes <= survived:
                ours.send(None)
        process.kill()
        exit_code(process)
    return writes > survived


def test_pointer_whose_response_was_lost_is_not_posted_again(
    listener, slack, stand_in, alert, fates
):
    alerts = [alert(), alert()]
    slack.fail("chat.postMessage", "drop_after", when=lambda args: args["thread_ts"] == alerts[1])
    listener.tick()
    assert fates(*alerts) == [["own"], [alerts[0]]]


def test_lost_state_answers_no_alert_again(listener, slack, store, stand_in, alert, fates):
    alerts = [alert() for _ in range(6)]
    listener.tick()
    for key in listener.store.keys(""):
        listener.store.delete(key)
    slack.clock_offset_seconds = 60
    listener.tick()
    assert fates(*alerts) == storm(alerts[0], 6)
    assert stand_in.leads == alerts[:1]


def test_agent_is_told_of_repeats_while_it_works_and_at_its_next_turn(
    listener, slack, model, alert
):
    def script(prompt):
        if len(model.prompts) == 1:
            alert()
        wait_more = run(f"sleep 0.5; echo {len(model.prompts)}")  # A repeat would count as a loop.
        return "Seen." if "repeated 1 time" in prompt.text else wait_more

    model.script = script
    first = alert()
    with listener.listening(AGENT_APPROVAL="never", SLACK_APP_TOKEN=slack.app_token):
        assert listener.wait_for_answers(first) == ["Seen."]
        listener.wait_for_answers(alert(state="RESOLVED"))
        listener.reply(first, "is it over?")
        listener.wait_for_answers(first, 2)
    told = model.prompts[-1].text
    assert "repeated 2 times" in told
    assert [told.count(f"Disk is full on web-{n}") for n in (2, 3)] == [1, 1]


def test_alert_an_hour_later_gets_a_new_investigation(listener, slack, stand_in, alert, fates):
    alerts = []
    for minutes in (0, 58, 62):
        slack.clock_offset_seconds = minutes * 60
        alerts.append(alert())
        listener.tick()
    assert fates(*alerts) == [["own"], [alerts[0]], ["own"]]


def test_alert_is_not_folded_into_a_recovery(listener, stand_in, alert, fates):
    alerts = [alert(state=each) for each in ("RESOLVED", "RESOLVED", "FIRING:1", "RESOLVED")]
    listener.tick()
    assert fates(*alerts) == [["own"], [alerts[0]], ["own"], [alerts[2]]]


def test_alert_is_not_folded_into_a_failed_investigation(listener, model, alert, fates):
    model.script = steps(Reply("Bad request.", status=400))
    failed = alert()
    listener.tick()
    model.script = steps("Found it.")
    second, third = alert(), alert()
    listener.tick()
    assert listener.answers(second) == ["Found it."]
    assert fates(failed, second, third) == [["own"], ["own"], [second]]


def test_without_the_scope_every_repeat_gets_a_pointer(listener, slack, stand_in, alert, fates):
    slack.scopes.remove("reactions:write")
    alerts = [alert() for _ in range(5)]
    listener.tick()
    assert fates(*alerts) == [["own"], *[[alerts[0]]] * 4]


def test_repeats_use_none_of_the_hourly_limit(listener, stand_in, alert):
    alerts = [alert(), alert(), alert(), alert("Heap is full")]
    listener.tick(SLACK_REQUESTS_PER_HOUR="2")
    assert sorted(stand_in.leads) == [alerts[0], alerts[3]]


def test_reply_under_a_repeat_needs_the_mention(listener, stand_in, alert):
    first, repeat = alert(), alert()
    listener.tick()
    listener.reply(repeat, "same as before")
    asked = listener.ask("this one is different", thread_ts=repeat)
    listener.tick()
    assert stand_in.leads == [first, asked]


def test_only_allowed_bots_need_no_mention_and_a_mention_is_never_folded(
    listener, slack, stand_in, alert
):
    alert(bot_id="B0OTHER")
    listener.say("posted through an app", bot_id=BOT)
    asked = [listener.ask(f"deploy {n}") for n in (1, 2)]
    asked += [slack.say(listener.channel, None, f"{listener.mention} deploy {n}") for n in (1, 2)]
    listener.tick()
    assert sorted(stand_in.leads) == asked
    assert slack.ephemerals == []


def test_stop_all_ends_the_channels_turns_and_no_others(listener, slack, store, stand_in, alert):
    stand_in.seconds = 600
    elsewhere = slack.add_channel("elsewhere")
    spared = listener.ask(channel=elsewhere)
    working = [alert(each) for each in ("Disk is full", "Heap is full")]
    with listener.listening(SLACK_CHANNEL_IDS=elsewhere):
        slack.wait_until(lambda: len(stand_in.leads) == 3)
        listener.say("!stop all", user=slack.add_user("guest", guest=True))
        command = listener.say("!stop all")
        assert [listener.wait_for_answers(ts) for ts in working] == [[wording.STOPPED]] * 2
        [answer] = listener.wait_for_answers(command)
        [pointer] = listener.wait_for_answers(alert())
    assert answer.count("Stopping") == 2
    assert "repeats" in pointer
    assert listener.answers(spared, elsewhere) == []


def test_rehearsal_folds_as_a_tick_would(listener, alert):
    alerts = [alert(age_seconds=4000), alert(age_seconds=3000), alert(), alert("Heap is full")]
    intake = intake_of(listener.assemble())
    messages = [read(listener, ts) for ts in alerts]
    found = folding.rehearse((each, intake.decide(each)) for each in messages)
    assert [each.investigation for each in found] == ["", alerts[0], "", ""]
    assert found[1].reason is Reason.REPEAT


@pytest.mark.parametrize(
    "texts",
    [
        ("Cannot reach db1:5432", "Cannot reach db1:6379"),
        (":white_check_mark: Deploy 12 of shop", ":x: Deploy 13 of shop"),
        ("Disk went from CRITICAL to OK", "Disk went from OK to CRITICAL"),
        ("api: CRITICAL\ndb: OK", "api: OK\ndb: CRITICAL"),
    ],
)
def test_new_trouble_is_not_swallowed(listener, slack, stand_in, alert, texts):
    alerts = [slack.say(listener.channel, None, each) for each in texts]
    listener.tick()
    assert sorted(stand_in.leads) == alerts


def test_repeats_thread_is_not_followed_until_someone_asks_there(listener, slack, stand_in, alert):
    def followed():
        return {
            key.partition(":")[2] for key, x in listener.scan.threads.items() if x.followed_until
        }

    first, quiet, asked = alert(), alert(), alert()
    listener.tick()
    slack.edit(listener.channel, quiet, "updated by its app")
    listener.ask("this one is different", thread_ts=asked)
    slack.clock_offset_seconds = 60
    listener.tick()
    assert followed() == {first, asked}
