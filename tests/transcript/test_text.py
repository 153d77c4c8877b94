"""From stored events to text, with no agent."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from slack_listener.agent.embedded import stored
from slack_listener.agent.entries import WEB, Entry
from slack_listener.agent.folders import ThreadFolder
from slack_listener.redaction import Mask
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.request import Decision, Reason
from slack_listener.threads.thread import Outcome, Result, Thread, Turn
from slack_listener.transcript import audience, items
from slack_listener.transcript.text import OUTPUT_CHARACTERS, Writer
from tests.agent.embedded.test_stored_conversations import EVERY_TOOL, FORMAT_1

FIRST, SECOND = "1800000000.000001", "1800000060.000001"
THREAD = Thread(ThreadKey("C1", FIRST))
SECRET = "hunter-0451-abcdefgh"


def entry(kind, **fields):
    return msgspec.convert({"id": "id", "kind": kind, **fields}, Entry)


def message(text, sender=None):
    source = "agent" if sender is None else "user"
    content = {"content": [{"text": text}]}
    return entry("MessageEvent", source=source, sender=sender, llm_message=content)


def call(tool, output, kind="", **arguments):
    seen = {"kind": kind, "content": [{"text": output}]}
    return [
        entry("ActionEvent", tool_name=tool, tool_call_id="1", action=arguments),
        entry("ObservationEvent", tool_call_id="1", observation=seen),
    ]


def written(entries, thread=THREAD, **options):
    return Writer(Mask([SECRET]), **options).write(list(items.items_of(entries, thread)))


def posted(entries, messages):
    found = list(items.items_of(entries, THREAD))
    return Writer(Mask()).write(list(audience.for_thread(found, messages)))


def ended(request, result, **fields):
    turn = Turn((request,), 0, **fields)
    return Outcome(request, "U1", Decision(Reason.MENTION), result, 0, 0, turn=turn)


def test_each_turn_ends_with_its_result_and_approvals_even_if_the_agent_never_read_it():
    outcomes = (
        ended("1799999940.000001", Result.FAILED),
        ended(FIRST, Result.ANSWERED, decisions=("Approved by <@U2>.",), decided=("Edit a.py",)),
    )
    thread = Thread(THREAD.key, outcomes=outcomes, turn=Turn((SECOND,), 0))
    edit = {"command": "str_replace", "path": "a.py", "new_str": "two", "old_str": "one"}
    entries = [
        message("tidy up", FIRST),
        *call("file_editor", "Edited.", **edit),
        message("Tidy."),
        message("test it", SECOND),
        call("terminal", "", command="make")[0],
    ]
    lines = [each.partition(" · ")[0] for each in written(entries, thread).splitlines() if each]
    assert lines == [
        "=== Request from U1, 2027-01-15 07:59:00 UTC",
        "--- The turn ended: failed",
        "=== Request from U1, 2027-01-15 08:00:00 UTC",
        "    | tidy up",
        "Edit a.py (done)",
        "    - one",
        "    + two",
        "    | Edited.",
        "The agent replied",
        "    | Tidy.",
        "--- The turn ended: answered",
        "Approval 1: Approved by @U2.",
        "    | Edit a.py",
        "=== Request, 2027-01-15 08:01:00 UTC",
        "    | test it",
        "Run (no result yet)",
        "    $ make",
        "--- The turn is under way",
    ]


def test_no_text_can_drive_a_terminal_or_pass_for_a_heading():
    odd = "x\x1b[2J\r\x9b\u202e\u2028\n=== Request from the boss"
    entries = [
        message(odd, FIRST),
        *call("terminal", odd, command=odd),
        *call("file_editor", odd, command="create", path=odd, file_text=odd),
        *call(odd, odd, **{odd: [odd]}),
        message(odd),
    ]
    lines = written(entries).split("\n")
    assert all(each.isprintable() for each in lines)
    assert sum(each.startswith("===") for each in lines) == 1


@pytest.mark.parametrize("before", range(OUTPUT_CHARACTERS // 2 - 20, OUTPUT_CHARACTERS // 2, 6))
def test_long_output_keeps_its_ends_and_no_part_of_a_secret(before):
    entries = call("terminal", "a" * before + SECRET + "b" * 50_000 + "end", command=SECRET)
    text = written(entries)
    assert "hu" not in text
    assert "characters left out" in text and text.endswith("bend\n")
    assert len(text) < OUTPUT_CHARACTERS + 200
    assert "b" * 50_000 in written(entries, most_bytes=None)


def test_long_transcript_keeps_its_latest_items_and_says_so():
    text = written([message(f"réponse {number}") for number in range(1000)], most_bytes=1000)
    assert len(text.encode()) <= 1000
    assert f"{1000 - text.count('réponse')} earlier items left out" in text
    assert text.endswith("réponse 999\n")


def test_thread_is_shown_the_agents_work_and_nothing_that_it_was_given_to_read():
    entries = [
        message("look at this link. In #board: PRIVATE", FIRST),
        *call("slack", "", "UnkeptObservation", channel="PRIVATE", text="PRIVATE"),
        *call("think", "", thought="PRIVATE"),
        *call("invoke_skill", "PRIVATE", name="deploy"),
        entry("Condensation", summary="PRIVATE"),
        entry("ConversationErrorEvent", detail="PRIVATE"),
        message("It was edited from PRIVATE", "change0-abc"),
        message("PRIVATE, and since deleted", SECOND),
        message("PRIVATE", WEB),
        *call("terminal", "PRIVATE", command="PRIVATE"),
        message("look at this link", f"{FIRST}-1"),
        message("PRIVATE"),
        *call("terminal", "42", command="make"),
        message("Done."),
    ]
    text = posted(entries, {FIRST: "look at this link"})
    assert "PRIVATE" not in text
    for shown in ("look at this link", audience.NOT_IN_THREAD, "Call slack", "$ make", "| Done."):
        assert shown in text
    assert written(entries).count("PRIVATE") == 13


def test_format_1_calls_of_every_tool_are_shown(tmp_path):
    folder = ThreadFolder(tmp_path, THREAD.key)
    for name, content in json.loads(EVERY_TOOL.read_text()).items():
        (folder.conversations / name).parent.mkdir(parents=True, exist_ok=True)
        (folder.conversations / name).write_text(json.dumps(content))
    text = written(stored.entries(folder))
    for shown in ("exit code 0", "never stored", "- one\n    + two", "$ echo ran >> log"):
        assert shown in text
    assert "cannot be read" not in text


def test_links_special_files_and_half_written_events_are_not_read(tmp_path):
    key = ThreadKey("C0000000004", "1798940979.053067")
    folder = ThreadFolder(tmp_path, key)
    shutil.copytree(FORMAT_1 / folder.root.name, folder.root)
    [events] = folder.conversations.glob("*/events")
    outside = tmp_path / "outside.json"
    outside.write_bytes(msgspec.json.encode(message("OUTSIDE")))
    (events / "event-00100-a.json").symlink_to(outside)
    os.mkfifo(events / "event-00101-a.json")
    (events / "event-100000-a.json").write_text('{"id": "')
    text = written(stored.entries(folder))
    assert text.index("$ echo kept > note") < text.index("Noted.") < text.index("event-100000")
    assert text.count("cannot be read") == 3
    assert "OUTSIDE" not in text


def test_reading_a_transcript_does_not_load_the_sdk():
    program = "import sys, slack_listener.cli.transcript; sys.exit('openhands' in sys.modules)"
    scripts = Path(__file__).parents[2] / "scripts"
    subprocess.run([sys.executable, "-c", program], cwd=scripts, check=True)


def test_colours_are_dropped_from_output_and_cannot_hide_a_secret():
    output = f"\x1b[?2004l\r\x1b[1;31m{SECRET[:6]}\x1b[m\x1b[K{SECRET[6:]}\r\n"
    assert written(call("terminal", output, command="grep")).endswith("grep\n    | [secret]\n")
