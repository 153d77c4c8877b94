"""The settings file, the store and the schedule."""

import difflib
import uuid
from collections.abc import Iterator

from slack_listener.cli.listener import Listener
from slack_listener.cli.reports import health
from slack_listener.findings import Finding, fail, ok, warn
from slack_listener.settings import DEFINITIONS, NEEDED_TO_ANSWER, env_file, load
from slack_listener.settings.sources import read_env_file
from slack_listener.threads.wording import duration

_READ_BY_DEPLOY = ("SLACK_SIGNING_SECRET", "AGENT_SERVER_URL")


def settings(listener: Listener) -> Iterator[Finding]:
    file = env_file(listener.variables)
    if not listener.deployed:  # There, the platform has the secrets and a model.
        load(listener.variables, required=NEEDED_TO_ANSWER)
    if not file.exists():
        yield ok("settings", f"from the environment alone, as there is no {file}")
        return
    yield ok("settings", f"from the environment and {file}")
    if file.stat().st_mode & 0o044:
        yield warn("settings", f"Other users can read it. Run: chmod 600 {file}")
    known = [each.variable for each in DEFINITIONS.values()]
    used = {*known, *_READ_BY_DEPLOY, *listener.settings.all_secret_names}
    for name in read_env_file(file):
        if name.startswith(("SLACK_", "AGENT_")) and name not in used:
            closest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
            yield warn("settings", f"{name} has no effect. Did you mean {closest}?")


def store(listener: Listener) -> Iterator[Finding]:
    records, key = listener.ledger.records, f"doctor:{uuid.uuid4().hex}"
    records.put(key, None)
    records.delete(key)
    yield ok("store", f"wrote to {listener.where}")


def ownership(listener: Listener) -> Iterator[Finding]:
    header = listener.ledger.header()
    if header.bot:
        listener.ledger.belong_to(listener.slack.directory.me, header)
        yield ok("store", "its state is this bot's")


def schedule(listener: Listener) -> Iterator[Finding]:
    found = health.gather(listener)
    if found.paused:
        yield warn("last tick", "The listener is paused. `resume` starts it again.")
    elif health.schedule_problem(found):
        # Before its first tick, a listener is still being set up.
        yield (fail if found.last_tick_at else warn)("last tick", health.schedule_problem(found))
    elif found.listening or found.last_tick_at is None:
        yield ok("last tick", "one is listening now")
    else:
        yield ok("last tick", f"{duration(max(0, found.now - found.last_tick_at))} ago")
    for stuck in (each for each in found.unfinished if each.delivery_problem):
        yield fail("delivery", f"Cannot post for {stuck.link}. {stuck.delivery_problem}")
