"""The store, the ticks, and what cron gives them."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import closing

from slack_listener.cli import cron
from slack_listener.cli.listener import Listener
from slack_listener.cli.reports import health
from slack_listener.errors import SetupError, Unavailable
from slack_listener.findings import Finding, fail, ok, warn
from slack_listener.settings import env_file
from slack_listener.settings.sources import read_env_file
from slack_listener.threads.wording import count, duration
from slack_listener.tick.heartbeat import TIMEOUT_SECONDS
from slack_listener.transport import Transport

# Cron's own PATH, and the folder that every sandbox adds to it.
CRON_PATH = os.pathsep.join(("/usr/local/bin", "/usr/bin", "/bin"))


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


def ticks(listener: Listener) -> Iterator[Finding]:
    found = health.gather(listener)
    problem = health.schedule_problem(found)
    if found.paused:
        yield warn("last tick", "The listener is paused. `resume` starts it again.")
    elif problem:
        # Before its first tick, a listener is still being set up.
        yield (fail if found.last_tick_at else warn)("last tick", problem)
    elif found.listening or found.last_tick_at is None:
        yield ok("last tick", "one is listening now")
    else:
        yield ok("last tick", f"{duration(max(0, found.now - found.last_tick_at))} ago")
    for stuck in (each for each in found.unfinished if each.delivery_problem):
        yield fail("delivery", f"Cannot post for {stuck.link}. {stuck.delivery_problem}")
    if not listener.settings.bot_token:  # Slack cannot be asked from here, but the ticks have.
        yield from (fail("channels", each) for each in listener.scan.listing_problems)
        for each in (each for each in found.channels if each.problem):
            yield fail("channels", f"Cannot read {each.channel}. {each.problem}")
    if found.failed:
        failed = count(len(found.failed), "request")
        yield warn("last tick", f"{failed} failed in the last day. `status` says why.")
    if listener.settings.heartbeat_url:
        is_ailing = bool(found.last_tick_at and found.problems)
        yield _heartbeat(listener.settings.heartbeat_url, is_ailing=is_ailing)


def crontab(listener: Listener) -> Iterator[Finding]:
    """The other checks ran with this shell's variables, which a tick from cron does not get."""
    try:
        if not cron.is_installed():
            return
    except SetupError:  # A machine without cron runs `listen`.
        return
    yield ok("cron", "the crontab has this listener's line")
    settings, file = listener.settings, env_file(listener.variables)
    saved = read_env_file(file) if file.exists() else {}
    names = {*cron.in_shell(), *(settings.agent_secrets.keys() & os.environ.keys())}
    unsaved = sorted(name for name in names if saved.get(name) != os.environ[name])
    if unsaved:
        yield warn(
            "cron", f"Cron does not see this shell's {', '.join(unsaved)}. Put them in {file}."
        )
    servers = [server for each in settings.variants for server in (each.mcp_servers or {}).values()]
    for command in sorted({str(each.get("command", "")) for each in servers}):
        found = shutil.which(command)
        if found and settings.backend == "embedded" and not shutil.which(command, path=CRON_PATH):
            yield warn("cron", f"Cron's PATH lacks {command}. In AGENT_MCP_SERVERS, write {found}.")


def _heartbeat(url: str, *, is_ailing: bool) -> Finding:
    if is_ailing:
        return warn("heartbeat", "Not tried, as it would tell the monitor that all is well.")
    try:
        with closing(Transport()) as transport:
            status = transport.get(url, TIMEOUT_SECONDS, limit_bytes=0).status
        if status >= 400:
            raise Unavailable(f"HTTP {status}")
    except Unavailable as fault:
        return fail("heartbeat", f"The monitor gave {fault}. Check SLACK_HEARTBEAT_URL.")
    return ok("heartbeat", "the monitor answered")
