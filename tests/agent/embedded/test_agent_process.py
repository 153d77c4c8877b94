"""The embedded agent's process, shell and failures, seen from Slack."""

import shutil
import subprocess
import sys
import threading

import pytest

from slack_listener.agent import failures
from slack_listener.agent.events import Cause
from slack_listener.agent.interface import Isolation
from slack_listener.agent.sandbox import probe
from slack_listener.simulator import Call, Reply, steps
from slack_listener.threads import wording
from tests.approvals.test_approvals import RISKY, runs
from tests.support.agent_process import kill_agent_process, processes_in
from tests.support.listener import ROOT, run
from tests.support.services import wait_until


def tick_killing_the_agent_once(listener, has_begun):
    tick = listener.spawn()
    wait_until(has_begun, "the command", 120)
    kill_agent_process(tick)
    assert (*tick.communicate(timeout=120), tick.returncode) == ("", "", 0)


def test_stop_ends_the_turn_and_all_that_it_started(listener, slack, model, store):
    model.script = steps(run("setsid nohup sleep 600 & sleep 600"), "unreachable")
    ts = listener.ask()

    def stop_when_running():
        slack.wait_until(lambda: len(processes_in(listener.work(ts))) >= 3)
        started.extend(processes_in(listener.work(ts)))
        listener.reply(ts, "!status")
        listener.reply(ts, "!stop")

    started = []
    threading.Thread(target=stop_when_running).start()
    listener.tick()  # One scan: yet the thread is watched while its turn runs.
    status, stopped = listener.answers(ts)
    assert (status[:15], stopped) == ("Working: 1 step", wording.STOPPED)
    assert len(started) >= 2
    assert not [each for each in started if each.is_running()]

    model.script = lambda prompt: f"Told: {'outcome is unknown' in prompt.text}"
    listener.reply(ts, "carry on")
    listener.tick()
    assert listener.answers(ts)[-1] == "Told: True"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (steps(Reply("down", status=503)), Cause.MODEL_UNAVAILABLE),
        (steps(Reply("bad history", status=400)), Cause.MODEL_REFUSED),
        (steps(run("echo again")), Cause.STUCK),
        (
            steps(Call("file_editor", command="view", path="/missing", security_risk="LOW")),
            Cause.STUCK,
        ),
        (steps(Call("no_such_tool")), Cause.STUCK),
    ],
)
def test_failed_turn_says_what_to_do_and_is_no_dead_end(listener, model, script, cause):
    ts = listener.ask("first")
    listener.tick()
    model.script = script
    listener.reply(ts, "second")
    listener.tick()
    model.script = lambda prompt: f"Remembers: {'The answer.' in prompt.text}"
    listener.reply(ts, "third")
    listener.tick()
    failure = failures.NOTICES[cause]
    assert listener.answers(ts) == ["The answer.", failure, "Remembers: True"]


def test_turn_that_keeps_crashing_is_failed_and_is_no_dead_end(listener, model):
    ts = listener.ask("first")
    listener.tick()
    model.script = lambda prompt: kill_agent_process(tick) or "Never read."
    listener.reply(ts, "second")
    tick = listener.spawn()
    tick.communicate(timeout=150)
    model.script = lambda prompt: f"Remembers: {'The answer.' in prompt.text}"
    listener.reply(ts, "third")
    listener.command()
    failure = failures.NOTICES[Cause.CRASHED]
    assert listener.answers(ts) == ["The answer.", failure, "Remembers: True"]


def test_dead_model_endpoint_is_a_clear_failure(listener, model):
    with type(model)(model.script) as gone:
        address = gone.env["LLM_BASE_URL"]
    ts = listener.ask()
    listener.tick(LLM_BASE_URL=address)
    assert listener.answers(ts) == [failures.NOTICES[Cause.MODEL_UNAVAILABLE]]


def test_process_killed_mid_command_resumes_without_redoing_steps(listener, model):
    model.script = steps(
        run("echo a >> log"), run("echo b >> log; touch begun; sleep 600"), lambda p: p.results[-1]
    )
    ts = listener.ask()
    tick_killing_the_agent_once(listener, (listener.work(ts) / "begun").exists)
    [answer] = listener.answers(ts)
    assert answer.startswith(wording.INTERRUPTED)
    assert "outcome is unknown" in answer
    assert (listener.work(ts) / "log").read_text() == "a\nb\n"


def test_each_command_gets_its_own_output_when_the_prompt_is_slow(listener, model):
    slow_prompt = run('PROMPT_COMMAND="sleep 0.2; $PROMPT_COMMAND"')
    model.script = steps([slow_prompt, *(run(f"echo $((100 + {n}))") for n in range(3))], "Done.")
    listener.ask()
    listener.tick(AGENT_APPROVAL="never")
    outputs = model.prompts[-1].results[1:]
    assert [str(100 + n) in each for n, each in enumerate(outputs)] == [True] * 3


def test_terminal_keeps_tabs_and_adds_no_escape_codes(listener, model):
    model.script = steps(run("echo 'a\tb' | tr '\\t' +"), "Done.")
    listener.ask()
    listener.tick()
    [output] = model.prompts[-1].results
    assert "a+b\n" in output
    assert "\x1b" not in output


def test_finish_tool_gives_the_answer(listener, model):
    model.script = steps(Call("think", thought="hm"), Call("finish", message="Through finish."))
    ts = listener.ask()
    listener.tick(AGENT_APPROVAL="always")
    assert listener.answers(ts) == ["Through finish."]


@pytest.mark.parametrize("damage", ["removed", "garbled"])
def test_lost_conversation_is_rebuilt_from_slack_and_the_agent_is_told(listener, model, damage):
    ts = listener.ask("the first question")
    listener.tick()
    if damage == "removed":
        shutil.rmtree(listener.work(ts).parent)
    else:
        next(listener.work(ts).parent.rglob("base_state.json")).write_text("{")
    listener.reply(ts, "go on")
    listener.tick()
    assert listener.answers(ts) == ["The answer."] * 2
    assert all(
        each in model.prompts[1].last_user for each in ("was lost", "first question", "The answer.")
    )


def test_long_conversation_is_condensed(listener, model):
    def script(prompt):
        if not prompt.tools:
            return "The summary so far."
        if "The summary so far." in prompt.text:
            return "Condensed."
        return [Call("think", thought=f"{len(model.prompts)} {n}") for n in range(15)]

    model.script = script
    ts = listener.ask()
    listener.tick()
    assert listener.answers(ts) == ["Condensed."]


def test_approval_is_used_once_even_if_the_process_dies_running_it(listener, model):
    model.script = steps(run("echo ran >> log; sleep 600", "HIGH"), lambda p: p.results[-1])
    ts = listener.ask()
    listener.tick()
    listener.reply(ts, "!approve")
    tick_killing_the_agent_once(listener, lambda: runs(listener, ts))
    assert runs(listener, ts) == 1
    assert "outcome is unknown" in listener.answers(ts)[-1]


def test_approved_command_runs_where_the_shell_was(listener, model):
    model.script = steps(run("mkdir build; cd build"), RISKY, "Done.")
    ts = listener.ask()
    listener.tick()
    listener.reply(ts, "!approve")
    listener.tick()
    assert (listener.work(ts) / "build/log").exists()


def test_nothing_runs_unattended_where_confinement_is_wanted_but_missing(
    listener, model, monkeypatch
):
    missing = probe.Confinement(Isolation.MISSING, "neither bubblewrap nor Landlock works here")
    monkeypatch.setattr(probe, "probe", lambda settings: missing)
    model.script = steps(run("true"), "Done.")
    ts = listener.ask()
    listener.tick(AGENT_APPROVAL="never")
    assert listener.record(ts).turn.approval
    assert "unconfined" in listener.log


def test_idle_tick_imports_no_sandbox(listener):
    listener.tick()  # The first also prunes, which is work.
    program = (
        "import sys; from slack_listener.cli.main import main; assert main([]) == 0;"
        "print(*(name for name in sys.modules if name.startswith('slack_listener.agent.')))"
    )
    loaded = subprocess.check_output(
        [sys.executable, "-c", program], env=listener.env, cwd=ROOT / "scripts", text=True
    )
    assert "embedded.backend" in loaded
    assert "sandbox" not in loaded
