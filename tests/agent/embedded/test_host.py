"""Starting the agent process. A short program stands in for the one that loads the SDK."""

from contextlib import closing

from slack_listener.agent.embedded import host
from slack_listener.errors import SetupError

KILLED_AT_FIRST = """
import os, pathlib
pathlib.Path(str(os.getpid())).touch()
if len(os.listdir()) <= {kills}:
    os.kill(os.getpid(), 9)
os.close(2)
os.write(0, b"r")
os.read(0, 1)
"""


def failure_of(program, folder, monkeypatch):
    monkeypatch.setattr(host, "_PROGRAM", program)
    with closing(host.Host(folder)) as started:
        return started.started.exception(60)


def test_process_that_is_killed_while_it_loads_is_started_again(tmp_path, monkeypatch):
    assert failure_of(KILLED_AT_FIRST.format(kills=2), tmp_path, monkeypatch) is None


def test_process_that_is_always_killed_is_given_up(tmp_path, monkeypatch):
    failure = failure_of(KILLED_AT_FIRST.format(kills=99), tmp_path, monkeypatch)
    assert isinstance(failure, SetupError)
    assert len(list(tmp_path.iterdir())) == host.LOAD_ATTEMPTS


def test_process_that_cannot_load_says_why_and_is_not_started_again(tmp_path, monkeypatch):
    program = "import os; open(str(os.getpid()), 'w').close(); import no_such_package"
    assert "no_such_package" in str(failure_of(program, tmp_path, monkeypatch))
    assert len(list(tmp_path.iterdir())) == 1
