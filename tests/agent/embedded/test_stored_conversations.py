"""Conversations that release 0.1 stored, in format 1. Never edit a sample."""

import json
import shutil
from pathlib import Path

from slack_listener.agent.events import Answered, Call, Waiting
from slack_listener.agent.interface import Conversation, Note, ToolSpec, Verdict
from slack_listener.agent.pending import action_id
from slack_listener.thread_key import ThreadKey
from tests.support.agent_sessions import AgentThread

FORMAT_1 = Path(__file__).parents[2] / "state/formats/1/threads"
EVERY_TOOL = Path(__file__).with_name("format_1_tools.json")  # Its files, by path.


def test_format_1_approval_keeps_its_digest_and_the_agent_gets_todays_prompt(agent, model):
    name = "C0000000004-1798940983.925141"
    shutil.copytree(FORMAT_1 / name, agent.state_dir / "threads" / name)
    conversation = Conversation("f180edd1-9015-49bf-94dc-2369ccb4424e")
    thread = AgentThread(agent, ThreadKey(*name.split("-")), conversation)
    thread.note = Note(thread.key.ts, "do the risky thing")
    call = Call(
        "095ec51c-e720-42ee-a70e-09b2c172536c", "terminal", {"command": "echo ran >> log"}, "HIGH"
    )
    assert thread.start(policy="risky").ending() == Waiting((call,))
    approved = thread.start(policy="risky", verdict=Verdict(action_id([call])), instructions="New.")
    assert approved.ending() == Answered("The answer.")
    assert (thread.folder / "work/log").read_text() == "ran\n"
    assert "New." in model.prompts[0].system
    assert "(trimmed)" not in model.prompts[0].text


def test_link_among_a_conversations_files_is_not_followed(agent, tmp_path):
    thread = agent.thread()
    thread.ask()
    state = next(thread.folder.rglob("base_state.json"))
    outside = state.rename(tmp_path / "outside.json")
    before = outside.read_text()
    state.symlink_to(outside)
    thread.ask()
    assert (outside.read_text(), state.is_symlink()) == (before, False)


def test_format_1_calls_of_every_tool_load_and_their_old_paths_work(agent, model):
    key = ThreadKey("C0000000004", "1799067074.325280")
    thread = AgentThread(agent, key, Conversation("70d6eed5-4216-4685-b8a0-13aed7ffb248"))
    thread.note = Note(key.ts, "tidy up")
    files = json.loads(EVERY_TOOL.read_text().replace("/FOLDER", str(thread.folder)))
    for name, content in files.items():
        (thread.folder / "conversations" / name).parent.mkdir(parents=True, exist_ok=True)
        (thread.folder / "conversations" / name).write_text(json.dumps(content))
    edited = thread.folder / "work/a.txt"
    (thread.folder / "work/build").mkdir(parents=True)
    edited.write_text("one\n")
    job = {"policy": "risky", "tools": (ToolSpec("slack", "", {"type": "object"}, True, False),)}

    calls = thread.start(**job).ending().calls
    assert [each.arguments for each in calls] == [
        {"action": "fetch_history", "limit": 2},
        {"command": "str_replace", "path": str(edited), "old_str": "one", "new_str": "two"},
        {"command": "echo ran >> log", "timeout": 5.0},
    ]
    approved = thread.start(verdict=Verdict(action_id(calls)), **job)
    assert approved.ending(lambda query: query.arguments["action"]) == Answered("The answer.")
    assert edited.read_text() == "two\n"
    assert (thread.folder / "work/build/log").read_text() == "ran\n"
    results = model.prompts[0].results
    assert "exit code 0" in results[0]
    assert "not kept" in results[2]
    assert results[4] == "fetch_history"
