"""How long a new thread takes to its first command, in a real project with its dependencies.

The project is seaborn. pip downloads it and its dependencies once, outside any sandbox. The
set-up then installs them from an index on loopback, and git is served over HTTP there too.
"""

import os
import subprocess
import tarfile
import tempfile
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from unittest import mock

from slack_listener.agent.checkout.repositories import Repository
from slack_listener.agent.events import Answered, Completed, SetUpFailed
from slack_listener.agent.sandbox import bubblewrap, usage
from slack_listener.agent.sandbox.processes import PYTHON
from slack_listener.simulator import ScriptedModel, steps
from tests.benchmarks.tables import print_table, seconds, spread
from tests.support.agent_sessions import Agent
from tests.support.git import commit, git, git_server
from tests.support.listener import run
from tests.support.sandboxes import web_server

PROJECT = "seaborn==0.13.2"
DEPENDENCIES = ("numpy", "pandas", "matplotlib", "pytest")
REPEATS = 7
FIRST_COMMAND = "git -C repository log -1 --format=%s"
PROOF = "cd repository && .venv/bin/python -m pytest -q tests/test_palettes.py -k test_husl_values"


class Index(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def main(arguments):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        origin = download(folder)
        with (
            ScriptedModel(steps("Done.")) as model,
            Agent(folder, model.env) as agent,
            web_server(partial(Index, directory=folder / "wheels")) as index,
            git_server(origin.parent) as url,
        ):
            agent.thread().ask()  # The agent process is loaded before anything is timed.
            host = f"127.0.0.1:{index.server_port}"
            install = f"pip install -q --no-index -f http://{host}/ {' '.join(DEPENDENCIES)}"
            job = {
                "repositories": (Repository(f"{url}/{origin.name}"),),
                "setup": f"{PYTHON} -m venv .venv && .venv/bin/{install}",
                "network": (host,),
            }
            print_table(("Figure", "Measured", "Target"), figures(agent, model, origin, job))
    print(f"\nOn {os.cpu_count()} cores whose load was {os.getloadavg()[0]:.1f}.")


def download(folder):
    """Returns the project, made into a repository."""
    pip = [folder / "pip/bin/pip", "download", "-q"]
    subprocess.run([PYTHON, "-m", "venv", folder / "pip"], check=True)
    subprocess.run([*pip, "-d", folder / "wheels", *DEPENDENCIES], check=True)
    subprocess.run([*pip, "-d", folder, "--no-deps", "--no-binary", "seaborn", PROJECT], check=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as source:
        source.extractall(folder / "hosted", filter="data")
    [origin] = (folder / "hosted").iterdir()
    git(origin, "init", "-q")
    commit(origin)
    return origin


def figures(agent, model, origin, job):
    def first_command(after_commit=False):
        subject = f"change-{time.monotonic()}"
        if after_commit:
            commit(origin, {"NOTES": subject}, subject)
        model.script = steps(run(FIRST_COMMAND), lambda prompt: prompt.results[0])
        started = time.perf_counter()
        running = agent.thread().start("hello", **job)
        while running.wait_for(Completed).call_id.startswith("setup"):
            pass
        took = time.perf_counter() - started
        answer = running.ending().text
        assert not running.seen(SetUpFailed), running.seen(SetUpFailed)
        assert subject in answer or not after_commit, answer
        return took

    yield "The first thread, which runs the set-up", seconds(first_command()), ""
    [result] = agent.state_dir.glob("prepared/*/*")
    installed = usage.stored_bytes([result / "work/repository/.venv"])
    yield "The dependencies", f"{installed / 1e6:.0f} MB", "200 MB"
    if bubblewrap.has_overlays(agent.state_dir):
        yield "The second thread", seconds(first_command()), "1 s"
        yield "Later threads", spread(first_command() for _ in range(REPEATS)), "1 s"
        yield "After a new commit", spread(first_command(True) for _ in range(REPEATS)), "1 s"
        own = usage.stored_bytes([max((agent.state_dir / "threads").iterdir())])
        yield "One such thread's folder", f"{own / 1e6:.1f} MB", ""
    model.script = steps(run(f"{PROOF} && echo works-$?"), lambda prompt: prompt.results[0])
    proof = agent.thread().ask(**job)
    assert isinstance(proof, Answered), proof
    assert "works-0" in proof.text, proof
    with mock.patch.object(bubblewrap, "has_overlays", return_value=False):
        yield "With a copy in place of an overlay", spread(first_command() for _ in range(3)), ""
