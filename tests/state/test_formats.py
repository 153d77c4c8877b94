"""State that a release stored must open in every later one. Never edit a sample."""

import json
import shutil
import time
from urllib.parse import quote

import pytest

from slack_listener.errors import SetupError
from slack_listener.simulator import steps
from slack_listener.state.records import FORMAT
from tests.state.make_sample import SAMPLES
from tests.support.listener import run
from tests.support.timetable import Timetable


def restore(listener, sample, request):
    """Put a sample in place, with Slack as it was an hour later. Returns its threads."""
    shutil.copytree(sample / "threads", listener.state_dir / "threads")
    if token := listener.env.get("AUTOMATION_KV_TOKEN"):
        runner, headers = request.getfixturevalue("runner"), {"Authorization": f"Bearer {token}"}
        for key, value in json.loads((sample / "kv.json").read_text()).items():
            runner.call("PUT", f"/v1/kv/{quote(key)}", headers, json=value)
    else:
        shutil.copy(sample / "state.db", listener.state_dir)
    saved = json.loads((sample / "slack.json").read_text())
    for message in saved["messages"]:
        listener.slack.channels[listener.channel].add(message)
    listener.slack.clock_offset_seconds = float(saved["threads"]["waiting"]) + 3600 - time.time()
    return saved["threads"]


@pytest.mark.parametrize("version", sorted(each.name for each in SAMPLES.iterdir()))
def test_stored_state_opens_and_carries_on(listener, model, store, version, request):
    threads = restore(listener, SAMPLES / str(version), request)
    recall = steps(run("cat note"), lambda prompt: f"Has it: {'kept' in prompt.results[0]}")
    model.script = lambda prompt: recall(prompt) if "Noted." in prompt.text else "Done."
    listener.reply(threads["answered"], "what was the note?")
    listener.reply(threads["waiting"], "!approve")
    assert listener.tick() == []
    assert listener.answers(threads["answered"]) == ["Noted.", "Has it: True"]
    assert listener.answers(threads["waiting"])[1:] == ["Done."]
    assert (listener.work(threads["waiting"]) / "log").read_text() == "ran\n"
    assert listener.answers(threads["undelivered"]) == ["The kept answer."]
    assert not [each for each in model.prompts if "was lost" in each.text]


def test_stored_schedules_notes_and_records_carry_on(listener, model, store, request):
    threads = restore(listener, SAMPLES / "2-teammate", request)
    timetable = Timetable(listener)
    timetable.script()
    listed = listener.ask("!memory")
    timetable.run_next()
    assert listener.answers(threads["one_off"])[-1] == "Checked."
    assert [each.cron for each, _ in timetable.stored()] == ["0 9 1 7 *"]
    assert "deploys are on Tuesdays" in listener.answers(listed)[0]
    assert "terminal: echo kept > note" in [each.detail for each in listener.ledger.audit.read()]


def test_newer_format_is_refused_untouched(listener, slack, store):
    records = listener.store
    records.put("header", newer := json.dumps({"format": FORMAT + 1, "shape": "unknown"}).encode())
    listener.ask()
    with pytest.raises(SetupError, match="Upgrade slack-listener"):
        listener.tick()
    assert (records.keys(""), records.get("header"), slack.calls) == (["header"], newer, [])
