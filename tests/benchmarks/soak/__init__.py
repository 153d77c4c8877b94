"""Many requests and schedules under kills, restores and failing calls. None may be lost or doubled.

The ticks, slack_sdk and the store are real. Slack is simulated, and cards are off. By default a
light stand-in takes the agent's place. The real agent, on a scripted model, also runs commands and
opens pull requests on a simulated GitHub, and has its process and its sandboxes killed.
"""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

from slack_listener.simulator import GitHubSimulator, ScriptedModel, SlackSimulator
from slack_listener.state.sqlite import FILE_NAME
from tests.benchmarks import tasks
from tests.benchmarks.soak.run import Soak
from tests.benchmarks.tables import print_table
from tests.support import kv_proxy
from tests.support.listener import Listener
from tests.support.runner import automation_service

MUST_BE_NONE = ("lost", "doubled", "schedules opened twice", "pull requests wrong")


def parse(arguments):
    parser = argparse.ArgumentParser(prog="run.sh bench soak", description=__doc__)
    parser.add_argument("--store", choices=("kv", "sqlite"), default="kv")
    parser.add_argument("--agent", choices=("stand-in", "real"), default="stand-in")
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--schedules", type=int, default=50, help="each comes due once")
    parser.add_argument("--channels", type=int, default=50)
    parser.add_argument("--per-second", type=float, default=4, help="most requests that arrive")
    parser.add_argument("--fault-share", type=float, default=0.1, help="of Slack and KV calls")
    parser.add_argument(
        "--kill-seconds", type=float, default=20, help="mean time between kills, of each kind"
    )
    parser.add_argument("--restore-seconds", type=float, default=90, help="time between restores")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder, to keep the state and log in")
    return parser.parse_args(arguments)


def main(arguments) -> int:
    options = parse(arguments)
    with ExitStack() as stack:
        temporary = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(temporary))
        folder = options.keep or folder
        folder.mkdir(exist_ok=True)
        slack = stack.enter_context(SlackSimulator())
        model = stack.enter_context(ScriptedModel(tasks.respond))
        github = stack.enter_context(GitHubSimulator(folder / "github"))
        listener = stack.enter_context(Listener(slack, model, folder))
        soak, database = Soak(listener, github, options), listener.state_dir / FILE_NAME
        if options.store == "kv":
            runner = stack.enter_context(automation_service(folder / "runner"))
            url, token = runner.new_kv()
            listener.env |= {"AUTOMATION_API_URL": url, "AUTOMATION_KV_TOKEN": token}
            soak.env |= stack.enter_context(kv_proxy.kv_proxy(url, token, soak.upset_kv))
            database = runner.folder / "runner.db"
        figures = soak.run(database)
        defects = listener.defects
    print(f"Store: {options.store}. Agent: {options.agent}. Slack is simulated.\n")
    print_table(("Figure", "Measured"), ((name, str(value)) for name, value in figures.items()))
    print("", *defects, sep="\n")
    return 1 if defects or any(figures[name] for name in MUST_BE_NONE) else 0
