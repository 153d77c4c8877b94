"""A model for long runs. It does the task that a request names, such as "task-shell".

It keeps no state, so it serves conversations that are killed, resumed or restored.
"""

import re

from slack_listener.simulator import Call, Reply, steps
from tests.support.listener import run
from tests.support.pull_requests import commit, propose

ANSWER = "The answer."
_TASK = re.compile(r"task-(\w+)")
_MOST_STEPS = 5


def _propose_until_open(prompt):
    """As an agent would, it tries again when told that the outcome is unknown."""
    if prompt.step >= _MOST_STEPS:
        return "I could not open it."
    if prompt.results and "/pull/" in prompt.results[-1]:
        return f"{ANSWER} {prompt.results[-1].split()[-1]}"
    return propose() if prompt.step % 2 else commit("change")


_SCRIPTS = {
    "question": steps(Reply(ANSWER, delay_seconds=1)),
    "shell": steps(run("seq 20000 | tee numbers | tail -500"), run("sleep 2"), ANSWER),
    "daemon": steps(run("(setsid sleep 3600 &); echo left"), ANSWER),
    "risky": steps(run("echo ran >> runs", risk="HIGH"), ANSWER),
    "endless": steps(run("touch begun; sleep 3600"), run("sleep 3600")),
    "file": steps(run("mkdir -p outbox; seq 30000 > outbox/report.txt"), ANSWER),
    "pull_request": _propose_until_open,
    "schedule": steps(
        Call("schedule", action="create", prompt="task-question", in_minutes=1), ANSWER
    ),
    "failure": steps(Reply(finish_reason="content_filter")),
}


def words_for(task):
    assert task in _SCRIPTS, task
    return f"please do task-{task}"


def respond(prompt):
    said = [each["content"] for each in prompt.messages if each["role"] == "user"]
    # A prompt without tools is no step of a turn: it asks for a title or a summary.
    named = _TASK.findall(str(said)) if prompt.tools else []
    return _SCRIPTS[named[-1]](prompt) if named else ANSWER
