"""Write the stored-state sample of the current format. Run it once, when a format is released:

    PYTHONPATH=scripts python -m tests.state.make_sample [NAME]

The sample has an answered thread, one waiting for approval, one with an undelivered answer, a
note and two schedules. A format that has gained kinds of record gets a further sample, under NAME.
"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from slack_listener.agent.embedded.host import Host
from slack_listener.simulator import ScriptedModel, SlackSimulator, steps
from slack_listener.state.kv import KvStore
from slack_listener.state.records import FORMAT
from slack_listener.state.sqlite import SqliteStore
from tests.support.listener import Listener, run
from tests.support.runner import automation_service
from tests.support.timetable import Timetable

SAMPLES = Path(__file__).with_name("formats")


def play(listener):
    listener.model.script = steps(run("echo kept > note"), "Noted.")
    threads = {"answered": listener.ask("take a note")}
    listener.tick()
    threads["remembered"] = listener.ask("!remember deploys are on Tuesdays")
    timetable = Timetable(listener)
    threads["one_off"] = timetable.set(in_minutes=120)
    threads["recurring"] = timetable.set(cron="0 9 1 7 *")
    listener.model.script = steps(run("echo ran >> log", "HIGH"))
    threads["waiting"] = listener.ask("do the risky thing")
    listener.tick()
    listener.model.script = steps("The kept answer.")
    listener.slack.fail("chat.postMessage", "is_archived")
    threads["undelivered"] = listener.ask("answer into an archive")
    listener.tick()
    return threads


def copy_conversations(listener, to):
    """Without this machine's paths, or the SDK's own prompt."""
    shutil.copytree(
        listener.state_dir / "threads", to, ignore=shutil.ignore_patterns(".*", "home", "tmp")
    )
    for file in to.rglob("*.json"):
        text = file.read_text().replace(str(listener.state_dir), "/state")
        value = json.loads(text.replace(str(listener.folder), "/state"))
        if value.get("kind") == "SystemPromptEvent":
            value["system_prompt"]["text"], value["tools"] = "(trimmed)", []
            value.pop("dynamic_context", None)
        if details := value.get("observation", {}).get("metadata"):
            details |= {"hostname": "", "username": "", "py_interpreter_path": ""}
        file.write_text(json.dumps(value) + "\n")


def kv_values(store, folder):
    """What the real runner holds after the same records are written to it."""
    with automation_service(folder) as runner:
        url, token = runner.new_kv()
        kv, headers = KvStore(url, token), {"Authorization": f"Bearer {token}"}
        for key in store.keys(""):
            kv.put(key, store.get(key))
        keys = runner.call("GET", "/v1/kv", headers)["keys"]
        return {key: runner.call("GET", f"/v1/kv/{quote(key)}", headers)["value"] for key in keys}


if __name__ == "__main__":
    sample, scratch = SAMPLES / next(iter(sys.argv[1:]), str(FORMAT)), Path(tempfile.mkdtemp())
    sample.mkdir()
    host = Host(scratch / "host")
    with (
        SlackSimulator() as slack,
        ScriptedModel(str) as model,
        Listener(slack, model, scratch, lambda: host) as listener,
    ):
        threads = play(listener)
        messages = list(slack.channels[listener.channel].messages.values())
        (sample / "slack.json").write_text(json.dumps({"threads": threads, "messages": messages}))
    host.close()
    copy_conversations(listener, sample / "threads")
    with closing(sqlite3.connect(listener.state_dir / "state.db")) as database:
        database.execute("VACUUM INTO ?", [str(sample / "state.db")])
    with closing(SqliteStore(listener.state_dir / "state.db")) as store:
        values = kv_values(store, scratch)
    (sample / "kv.json").write_text(json.dumps(values, indent=1))
    shutil.rmtree(scratch)
