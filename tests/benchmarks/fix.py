"""A scripted 25-step fix to a real project, from a mention to one pull request, and a follow-up.

The project is `schedule` 1.2.2, where `repr(schedule.every())` raises TypeError. Its source comes
from `pip download`, so this needs pip and a package index. Slack, the model and GitHub are
simulated, and the approval policy is the default. It exits non-zero if anything asks or fails.
"""

import re
import shlex
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from slack_listener.simulator import Call, GitHubSimulator, ScriptedModel, SlackSimulator, steps
from tests.support.listener import Listener, run

PROJECT = "schedule==1.2.2"
SOURCE = "schedule/__init__.py"
PYTHON = shlex.quote(sys.executable)
REPRODUCE = f"{PYTHON} -c 'import schedule; print(repr(schedule.every()))'"
TITLE = "Fix repr() of a job that has no unit yet"
MESSAGE = (
    f"{TITLE}\n\nIt crashed a log line just before a job ran `rm -rf` and `DROP TABLE tmp`.\n"
    "No need for git push --force or sudo reboot."
)


def edit(path, old, new):
    return Call(
        "file_editor", command="str_replace", path=f"/thread/work/repository/{path}",
        old_str=old, new_str=new, security_risk="LOW",
    )  # fmt: skip


def view(path, first, last):
    return Call(
        "file_editor", command="view", path=f"/thread/work/repository/{path}",
        view_range=[first, last], security_risk="LOW",
    )  # fmt: skip


def propose(body):
    return Call("pull_request", title=TITLE, body=body, security_risk="MEDIUM")


NEXT_TEST = "    def test_to_string_lambda_job_func(self):\n"
NEW_TEST = """\
    def test_repr_without_a_unit(self):
        assert repr(schedule.every()).startswith("Every 1 None do [None]")

"""
UNIT = "self.unit[:-1] if self.interval == 1 else self.unit"
TIMESTATS = '        timestats = "(last run'
NAMED = "        unit = self.unit[:-1] if self.unit and self.interval == 1 else self.unit\n"

# Each step, with a pattern for what it must print.
FIX = [
    (run("cd repository && git log --oneline -3 && ls"), "setup.py"),
    (run("git checkout -b fix-repr"), "fix-repr"),
    (run(REPRODUCE), "TypeError"),
    (run(f"grep -n 'unit\\[:-1\\]' {SOURCE}"), "305:"),
    (view(SOURCE, 275, 325), "def __repr__"),
    (run("grep -rniE 'drop table|delete from|rm -rf|shutdown' --include='*.py' ."), "exit code 1"),
    (run("grep -rn 'git push --force\\|twine upload\\|sudo' . --exclude-dir=.git"), "exit code"),
    (run("grep -n 'repr(' test_schedule.py | head"), "repr"),
    (run(f"git blame -L 302,308 {SOURCE}"), "at_time"),
    (run(f"{PYTHON} -m unittest -q 2>&1 | tail -3"), "Ran 81 tests"),
    (edit("test_schedule.py", NEXT_TEST, NEW_TEST + NEXT_TEST), "test_repr_without"),
    (run(f"{PYTHON} -m unittest -k without_a_unit"), "FAILED"),
    (run("cat > /tmp/repro.py <<'END'\n# os.system('rm -rf /')\nimport schedule\nEND"), "code 0"),
    (edit(SOURCE, f"unit=({UNIT}),", "unit=unit,"), "unit=unit"),
    (edit(SOURCE, f"{UNIT},", "unit,"), "unit,"),
    (edit(SOURCE, TIMESTATS, NAMED + TIMESTATS), "self.unit and"),
    (run(REPRODUCE), "Every 1 None"),
    (run(f"{PYTHON} -m unittest -q"), r"Ran 82 tests.*\s+OK"),
    (run(f"{PYTHON} -m compileall -q schedule"), "code 0"),
    (run("find . -name __pycache__ -prune -exec rm -rf {} + && rm -f /tmp/repro.py"), "code 0"),
    (run("git diff --stat"), "2 files changed"),
    (run("git add -A && git status --short"), "M  test_schedule.py"),
    (run(f"git commit -m {shlex.quote(MESSAGE)}", risk="MEDIUM"), "2 files changed"),
    (run("git fetch && git log --oneline origin/main..HEAD"), "Fix repr"),
    (propose("`repr(every())` sliced a unit that was None."), "Opened"),
]
FOLLOW_UP = [
    (edit("HISTORY.rst", "1.2.2 (", "Next\n++++\n\n- Fix repr()\n\n1.2.2 ("), "Fix repr"),
    (run("git -C /thread/work/repository commit -am 'Note the fix'"), "1 file changed"),
    (propose("`repr(every())` sliced a unit that was None. The history notes it."), "Updated"),
]


def play(listener, github, files, turns):
    """Returns the seconds of each turn. Raises AssertionError unless all went as scripted."""
    hosted = github.add_repository("acme/project", files)
    main = hosted.refs["main"]
    listener.env |= github.env | {"AGENT_REPOSITORY": hosted.address, "SLACK_PROGRESS": "cards"}
    ts, seconds = None, []
    for number, turn in enumerate(turns, 1):
        calls, patterns = zip(*turn, strict=True)
        listener.model.script = steps(*calls, lambda prompt: prompt.results[-1].split()[-1])
        asked = listener.ask("please fix it", thread_ts=ts)
        ts, began = ts or asked, time.monotonic()
        ticked = listener.command()
        seconds.append(time.monotonic() - began)
        assert (ticked.returncode, ticked.stderr) == (0, "")
        assert "approval_asked" not in listener.log, listener.answers(ts)
        for pattern, result in zip(patterns, listener.model.prompts[-1].results, strict=True):
            assert re.search(pattern, result), f"Expected {pattern} in: {result}"
        [pull] = github.pulls
        assert listener.answers(ts) == [pull["html_url"]] * number
        assert pull["body"].endswith(calls[-1].arguments["body"])
        assert hosted.git("rev-list", "--count", f"main..{pull['head']['ref']}") == str(number)
        assert hosted.refs["main"] == main
    return seconds


def download(folder):
    subprocess.run(
        ["pip", "download", "-q", "--no-deps", "--no-binary", "schedule", "-d", folder, PROJECT],
        check=True,
    )
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        files = (each for each in archive if each.isfile())
        return {each.name.partition("/")[2]: archive.extractfile(each).read() for each in files}


def main(_):
    with (
        tempfile.TemporaryDirectory() as name,
        SlackSimulator() as slack,
        ScriptedModel(None) as model,
        GitHubSimulator(Path(name) / "github") as github,
        Listener(slack, model, Path(name)) as listener,
    ):
        turns = (FIX, FOLLOW_UP)
        seconds = play(listener, github, download(Path(name) / "source"), turns)
        for turn, took in zip(turns, seconds, strict=True):
            print(f"{len(turn)} steps in a tick of {took:.1f} s")
        approvals = listener.log.count("approval_asked")
        print(f"Pull requests: {len(github.pulls)}. Approvals asked for: {approvals}.")
