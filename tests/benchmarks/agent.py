"""What the agent process costs: memory for each turn, the first command, and one step.

A real agent process and real sandboxes are driven directly, with a model that answers at once.
"""

import statistics
import tempfile
import time
from pathlib import Path

import psutil

from slack_listener.agent.events import Answered, Completed, Started
from slack_listener.simulator import Reply, ScriptedModel, steps
from tests.benchmarks.world import print_table
from tests.support.agent_sessions import Agent
from tests.support.listener import run
from tests.support.services import wait_until

TURNS = 8
STEPS = 30
REPEATS = 9


def main(arguments):
    with (
        ScriptedModel(steps(run("true"), "Done.")) as model,
        tempfile.TemporaryDirectory() as folder,
        Agent(Path(folder), model.env) as agent,
    ):
        print_table(("Figure", "Measured", "CPU time", "Target"), figures(agent, model))


def figures(agent, model):
    started = time.perf_counter()
    wait_until(agent.backend.is_ready, "the agent process", 120)
    process = psutil.Process(agent.backend._host._process.pid)
    yield "Loading", f"{time.perf_counter() - started:.1f} s", f"{cpu_seconds(process):.1f} s", ""
    model.script = steps("Done.")
    for label in ("The first turn, with no tool", "A later one"):
        seconds, cpu = timed_turn(agent, process)
        yield label, milliseconds(seconds), milliseconds(cpu), ""
    yield from first_command(agent, model, process)
    yield from one_step(agent, model, process)
    yield from memory(agent, model, process)


def first_command(agent, model, process):
    model.script = steps(run("true"), "Done.")
    times, before = [], cpu_seconds(process)
    for _ in range(REPEATS):
        running = agent.thread().start("hello")
        running.wait_for(Started)
        started = time.perf_counter()
        running.wait_for(Completed)
        times.append(time.perf_counter() - started)
        running.ending()
    cpu = f"{milliseconds((cpu_seconds(process) - before) / REPEATS)} for its whole turn"
    yield "A turn's first command", milliseconds(statistics.median(times)), cpu, "50 ms"


def one_step(agent, model, process):
    """A model call and a command, as the difference between a long turn and a short one."""

    def turn_of(count):
        model.script = lambda p: run(f"echo {p.step}") if p.step < count else "Done."
        return timed_turn(agent, process)

    pairs = [(turn_of(STEPS + 1), turn_of(1)) for _ in range(5)]
    seconds, cpu = (
        statistics.median((long[n] - short[n]) / STEPS for long, short in pairs) for n in (0, 1)
    )
    yield "One step", milliseconds(seconds), milliseconds(cpu), "24 ms"


def memory(agent, model, process):
    model.script = steps(Reply("Done.", delay_seconds=600))
    one, eight = sizes(agent, process, lambda thread, count: len(model.prompts) >= count, model)
    yield "Each further turn, waiting for the model", f"{further(one, eight):.1f} MB", "", "5 MB"
    model.script = steps(run("touch begun; sleep 600"))
    one, eight = sizes(agent, process, lambda x, _: (x.folder / "work/begun").exists(), model)
    yield "Each further turn, in a command", f"{further(one, eight):.1f} MB", "", "5 MB"
    yield "Eight turns in a command, without the tick", f"{eight:.0f} MB", "", "400 MB"


def sizes(agent, process, is_under_way, model):
    """Megabytes with one turn under way, and with all. Shared pages count once."""
    model.prompts.clear()
    found, sessions = [], []
    for count in range(1, TURNS + 1):
        thread = agent.thread()
        sessions.append(thread.start("hello").session)
        wait_until(lambda thread=thread, count=count: is_under_way(thread, count), "a turn")
        family = (process, *process.children(recursive=True))
        found.append(sum(each.memory_full_info().pss for each in family) / 1e6)
    for session in sessions:
        session.close()
    return found[0], found[-1]


def further(one, eight):
    return (eight - one) / (TURNS - 1)


def timed_turn(agent, process):
    started, before = time.perf_counter(), cpu_seconds(process)
    ending = agent.thread().ask()
    assert ending == Answered("Done."), ending
    return time.perf_counter() - started, cpu_seconds(process) - before


def cpu_seconds(process):
    """Of the process, and of the sandboxes that it has waited for."""
    return sum(process.cpu_times()[:4])


def milliseconds(seconds):
    return f"{seconds * 1000:.0f} ms"
