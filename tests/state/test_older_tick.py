"""A tick of the last release, from this repository's history, meets one of today's.

Its turns run on an agent-server, as the SDK that it was written for is not installed.
"""

import io
import subprocess
import sys
import tarfile

import pytest

from slack_listener.simulator import steps
from tests.support.listener import ROOT, run

FORMAT_1_RELEASE = "629a958"


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    archive = subprocess.run(
        ["git", "-C", ROOT, "archive", FORMAT_1_RELEASE, "scripts"], capture_output=True
    )
    if archive.returncode:
        pytest.skip("needs the repository's history")
    folder = tmp_path_factory.mktemp("older")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return [sys.executable, folder / "scripts" / "agent_poll.py"]


@pytest.mark.parametrize("fate", ["killed", "alive"])
def test_turn_that_an_older_tick_began_is_answered_once(
    runner, listener, slack, model, store, older, tmp_path, fate
):
    trace, go = tmp_path / "trace", tmp_path / "go"
    model.script = steps(
        run(f"echo ran >> {trace}; until [ -e {go} ]; do sleep 0.1; done"), "Done."
    )
    listener.env |= runner.as_backend | {"SLACK_LISTEN_SECONDS": "600", "SLACK_PROGRESS": "cards"}
    ts = listener.ask()
    with subprocess.Popen(older, env=listener.env, stderr=subprocess.PIPE, text=True) as tick:
        try:
            slack.wait_until(trace.exists, 60)
            if fate == "killed":
                tick.kill()
            listener.tick(SLACK_LISTEN_SECONDS="0")
            later = listener.ask("!status")
            _, complaint = tick.communicate(timeout=60)
        finally:
            tick.kill()
    assert ("Upgrade slack-listener" in complaint) == (fate == "alive")
    go.touch()
    slack.wait_until(lambda: not listener.ledger.leases.is_held("listen"))
    with listener.listening():
        slack.wait_until(lambda: listener.answers(later) and not listener.ledger.open_claims(), 60)
    assert [each.partition("\n")[0] for each in listener.answers(ts)] == ["Done."]
    assert (listener.answers(later), trace.read_text(), slack.open_streams()) == (
        ["Idle."],
        "ran\n",
        [],
    )
