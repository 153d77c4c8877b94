"""What is pruned, and what must not be."""

import os
import subprocess
import time

from slack_listener.agent.folders import ThreadFolder
from slack_listener.thread_key import ThreadKey

DAY = 86_400


def test_slacks_clock_alone_prunes_nothing(listener, slack):
    ts = listener.ask()
    listener.tick()
    slack.clock_offset_seconds, listener.local_time = 20 * DAY, time.time
    listener.tick()
    assert listener.record(ts).outcomes
    assert listener.work(ts).parent.exists()


def test_local_clock_alone_prunes_nothing(listener):
    ts = listener.ask()
    listener.tick()
    listener.change_scan(pruned_at=0)
    listener.local_time = lambda: time.time() + 20 * DAY
    listener.tick()
    assert listener.record(ts).outcomes
    assert listener.scan.pruned_at


def test_deeply_nested_folders_are_pruned_like_any_other(listener, slack):
    deep, plain = listener.ask(), listener.ask()
    listener.tick()
    nest = "import os\nfor _ in range(1200): os.mkdir('a'); os.chdir('a')"
    subprocess.run(["python3", "-c", nest], cwd=listener.work(deep), check=True)
    slack.clock_offset_seconds = 16 * DAY
    assert listener.tick() == []
    assert [listener.work(ts).parent.exists() for ts in (deep, plain)] == [False, False]


def test_folder_without_a_record_goes_once_it_is_old(listener):
    old, recent = (ThreadFolder(listener.state_dir, ThreadKey("C1", ts)) for ts in ("1.0", "2.0"))
    for folder in (old, recent):
        folder.create()
    for path in (old.root, *old.root.iterdir(), recent.root):
        os.utime(path, (0, 0))
    listener.tick()
    assert (old.root.exists(), recent.root.exists()) == (False, True)


def test_pruned_thread_leaves_nothing_on_its_server(runner, listener, slack):
    listener.env |= runner.as_backend
    ts = listener.ask()
    listener.tick()
    conversation = listener.record(ts).conversation
    folders = runner.agent.folder / "home" / "slack-listener" / "threads"
    assert (folders / f"{listener.channel}-{ts}").exists()
    slack.clock_offset_seconds = 16 * DAY
    listener.tick()
    assert not (folders / f"{listener.channel}-{ts}").exists()
    assert not listener.assemble().backend.remembers(listener.record(ts).key, conversation)
