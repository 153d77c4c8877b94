"""Every verb, the history tool, cards, stores and back ends, at a usual size and ten times that."""

import random
import sqlite3
import sys
import time
from contextlib import closing
from functools import partial, wraps
from statistics import median

from slack_listener.agent.events import Call, Completed, Started
from slack_listener.cards import card, titles
from slack_listener.clock import Clock
from slack_listener.delivery import splitting
from slack_listener.redaction import Mask
from slack_listener.settings import load
from slack_listener.slack.workspace import Workspace
from slack_listener.state.kv import KvStore
from slack_listener.thread_key import ThreadKey
from slack_listener.tools.history.access import Authority
from slack_listener.tools.history.reader import History
from tests.benchmarks.processes import LISTEN, TICK, cost, median_cost, running
from tests.benchmarks.tables import run_parts, seconds
from tests.benchmarks.world import world
from tests.support.past import copy_into, follow, past_requests
from tests.support.runner import agent_server, automation_service

PAST_REQUESTS, MESSAGES, REPLIES, CALLS = 10_000, 5_000, 200, 200
CHANNELS = 20
DAY = 86_400
NEVER = "0 0 1 1 *"  # No run starts by itself while this is the schedule.


def prose(words):
    return " ".join(
        random.choices(["deploy", "the", "naïve", "<https://example.com/a>", "是"], k=words)
    )


def timed(work):
    started = time.perf_counter()
    work()
    return f"{time.perf_counter() - started:.2f} s"


def shown(listener, *arguments, **settings):
    spent = cost(listener, [*TICK, *arguments], **settings)
    return f"{spent.seconds:.2f} s, {spent.megabytes:.0f} MB"


def warm_answer(listener, settings=(), **fields):
    with running(listener, LISTEN, SLACK_APP_TOKEN=listener.slack.app_token, **dict(settings)):
        listener.request().answer()
        return _median_answer(listener, **fields)


def _median_answer(listener, *commands, **fields):
    times = []
    for _ in range(5):
        time.sleep(1)
        times.append(listener.request(*commands, **fields).answer())
    return seconds(median(times))


def one_scan(listener):
    return str(median_cost(cost(listener) for _ in range(3)))


def verbs(factor):
    with world(CHANNELS, limits=False) as listener:
        listener.env["SLACK_CATCH_UP_HOURS"] = "168"  # Else `doctor` fails so many threads.
        ts = listener.ask()
        cost(listener)
        link = listener.slack.permalink(listener.channel, ts)
        with closing(sqlite3.connect(listener.state_dir / "state.db")) as database, database:
            past = past_requests(listener, PAST_REQUESTS * factor)
            records = [(key, past.get(key)) for key in past.keys("")]
            database.executemany("INSERT INTO records VALUES (?, ?)", records)
        follow(listener, past)
        cost(listener)  # This tick parks the threads in batches.
        yield "Past requests, SQLite", f"{PAST_REQUESTS * factor:,}"
        yield "One scan", one_scan(listener)
        scan = listener.scan
        scan.pruned_at = 0
        scan.save(listener.ledger.records)
        yield "One scan with the hourly pruning", shown(listener)
        yield "Warm answer, Socket Mode", warm_answer(listener)
        tarball, settings = listener.folder / "out.tar.gz", listener.folder / "new.env"
        commands = [["status"], ["explain", link], ["doctor", "--skip-model"], ["retry", link]]
        commands += [
            ["pause"],
            ["resume"],
            ["manifest"],
            ["cron"],
            ["package", "--output", tarball],
        ]
        for verb in commands:
            yield f"`{verb[0]}`", shown(listener, *verb)
        yield "`init`", shown(listener, "init", "--no-input", SLACK_LISTENER_ENV_FILE=str(settings))


def busy_channel(factor):
    with world(limits=False) as listener:
        count = MESSAGES * factor
        for n in range(count):
            listener.say(prose(12), age_seconds=1800 + 2 * DAY * (1 - n / count))
        parent = listener.say("a long thread", age_seconds=1700)
        for n in range(REPLIES * factor):
            listener.reply(parent, prose(30), age_seconds=1600 - n / 10)
        yield "Messages in the horizon; replies in a thread", f"{count:,}; {REPLIES * factor:,}"
        yield "Tick that sweeps the channel", shown(listener, SLACK_READS_PER_MINUTE="100")
        yield "The next scan", one_scan(listener)
        yield (
            "`--dry-run`, half of the messages",
            shown(listener, "--dry-run", SLACK_READS_PER_MINUTE="100"),
        )
        workspace, key = Workspace(load(listener.env), Clock()), ThreadKey(listener.channel, parent)
        history = History(workspace, key, Authority(listener.channel, "", ()), Mask())
        for action in ("fetch_history", "fetch_thread", "find_messages"):
            query = {"action": action, "text": "absent"}
            yield f"History tool: {action}", timed(partial(history.serve, query))
        yield "Warm answer in that thread, Socket Mode", warm_answer(listener, thread_ts=parent)


def pure_parts(factor):
    def fold():
        state = card.Card()
        for n in map(str, range(CALLS * factor)):
            call = Call(n, "terminal", {"command": prose(20)})
            for event in (Started(call), Completed(n, False)):
                state = card.advance(
                    state, event, partial(titles.title_of, work_folder="/work", mask=Mask())
                )

    answer = "\n".join(
        f"## {prose(3)}\n{prose(80)}\n```\n{prose(9)}\n```" for _ in range(100 * factor)
    )
    yield (
        "Tool calls on a card; bytes in an answer",
        f"{CALLS * factor:,}; {len(answer.encode()):,}",
    )
    yield "Card state for all the calls", timed(fold)
    yield "Splitting the answer", timed(lambda: splitting.split(answer))


def kv_and_server(factor):
    with (
        world(CHANNELS, limits=False) as listener,
        agent_server(listener.folder / "agent") as server,
        automation_service(listener.folder / "runner") as runner,
    ):
        url, token = runner.new_kv()
        listener.env |= {"AUTOMATION_API_URL": url, "AUTOMATION_KV_TOKEN": token}
        on_server = {
            "AGENT_BACKEND": "server",
            "AGENT_SERVER_URLS": server.url,
            "AGENT_SERVER_API_KEY": server.key,
        }
        cost(listener)
        past = past_requests(listener, PAST_REQUESTS * factor)
        copy_into(KvStore(url, token), past)
        follow(listener, past)
        cost(listener)  # This tick parks the threads in batches.
        yield "Past requests, the runner's KV", f"{PAST_REQUESTS * factor:,}"
        yield "One scan", one_scan(listener)
        yield "`status`", shown(listener, "status")
        yield "Warm answer, Socket Mode", warm_answer(listener)
        yield "The same on an agent-server", warm_answer(listener, on_server)


def deployed():
    """Deployed on the real runner, which starts each run on its agent-server."""
    yield "On the runner", "Measured"
    with (
        world(socket=True) as listener,
        agent_server(listener.folder / "agent", SLACK_LISTENER_VENV=sys.prefix) as server,
        automation_service(listener.folder / "runner", server) as runner,
    ):
        automation = _deploy(listener, runner)
        request, started = listener.request(), time.time()
        runner.call("POST", f"/v1/{automation}/dispatch")
        yield "From a run's dispatch to its first answer", seconds(request.answer(since=started))
        yield "Warm answer, Socket Mode", _median_answer(listener)
        yield "The same with one command", _median_answer(listener, "true")
        cost(listener, [*TICK, "undeploy"], **_as_operator(runner))
        listener.slack.wait_until(lambda: not listener.slack.socket_count)  # The run has ended.


def _deploy(listener, runner):
    for name in ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "LLM_API_KEY"):
        runner.agent.set_secret(name, listener.env[name])
    deploy = [*TICK, "deploy", "--schedule", NEVER]
    with running(listener, deploy, **_as_operator(runner)) as deploying:
        assert deploying.wait() == 0, "`deploy` failed."
    return runner.call("GET", "/v1")["automations"][0]["id"]


def _as_operator(runner):
    access = {"AUTOMATION_API_URL": runner.url, "AUTOMATION_API_KEY": runner.key}
    if runner.agent:
        access |= {"AGENT_SERVER_URL": runner.agent_url, "SESSION_API_KEY": runner.agent_key}
    return access


def other_verbs():
    """Those whose work has no size."""
    yield "Verb", "Measured"
    with world(limits=False) as listener, automation_service(listener.folder / "runner") as runner:
        operator = _as_operator(runner)
        deploy = ("deploy", "--skip-secret-check", "--schedule", NEVER)
        yield "`deploy`", shown(listener, *deploy, **operator)
        yield "`undeploy`", shown(listener, "undeploy", **operator)
        yield "`demo`, with its pauses", shown(listener, "demo", LLM_MODEL="")


def _at_two_sizes(measure):
    @wraps(measure)
    def part():
        usual, large = list(measure(1)), list(measure(10))
        for (name, at_usual), (_, at_large) in zip(usual, large, strict=True):
            yield name, at_usual, at_large

    return part


def main(arguments):
    sized = map(_at_two_sizes, (verbs, busy_channel, pure_parts, kv_and_server))
    return run_parts((*sized, deployed, other_verbs), arguments)
