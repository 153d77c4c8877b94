"""Print a thread's requests, commands, output, edits and approvals, with secrets masked.

It shows all that the agent was given, which may be more than the thread's readers can see.
"""

import argparse
from collections.abc import Iterator
from contextlib import closing, suppress

from slack_listener.agent.embedded import stored
from slack_listener.agent.entries import Entry
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Isolation
from slack_listener.cli import options, terminal
from slack_listener.cli.listener import Listener
from slack_listener.cli.reports.names import Names
from slack_listener.errors import SetupError, Unavailable
from slack_listener.settings import Settings
from slack_listener.slack.permalink import Permalink
from slack_listener.threads.thread import Thread
from slack_listener.transcript import items, text

NO_STEPS = (
    "Only the thread's record is shown, as its conversation is not {where}. "
    "If the listener still has it, `!transcript` in the thread posts it."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_permalink(parser)
    parser.add_argument("--whole", action="store_true", help="cut nothing, however long")
    options.add_deployed(parser)


def run(args: argparse.Namespace) -> int:
    listener = Listener(args.deployed)
    thread = _thread_of(listener, args.link)
    found = list(items.items_of(_entries(listener.settings, thread), thread))
    if not found:
        raise SetupError(
            f"No turn of this thread is on record in {listener.where}. Either the agent never "
            "worked there, or the thread has been pruned: try `explain` and `audit`."
        )
    names = Names(listener)
    names.learn(items.people_in(found))
    writer = text.Writer(terminal.mask, names, None if args.whole else text.MOST_BYTES)
    print("\n".join(terminal.wrapped(writer.write(found).split("\n"))), end="", flush=True)
    if not any(isinstance(each, items.Asked) and each.text for each in found):
        server = thread.conversation and thread.conversation.server
        where = f"on a server in AGENT_SERVER_URLS (it was on {server})"
        terminal.complain(NO_STEPS.format(where=where if server else "on this machine"))
    return 0


def _thread_of(listener: Listener, link: Permalink) -> Thread:
    """A link to a reply may leave out its thread, which only Slack then knows."""
    thread = listener.ledger.thread(link.thread)
    if not (thread.turn or thread.outcomes):
        with suppress(SetupError, Unavailable):
            return listener.ledger.thread(listener.fetch(link).thread)
    return thread


def _entries(settings: Settings, thread: Thread) -> Iterator[Entry]:
    """They are read from where the thread ran, which today's AGENT_BACKEND may no longer say."""
    if not (thread.conversation and thread.conversation.server):
        yield from stored.entries(ThreadFolder(settings.state_dir, thread.key))
        return
    from slack_listener.agent.server import ServerBackend  # It brings in `requests`.

    urls, key, limit_bytes = settings.server_urls, settings.server_key, settings.file_limit_bytes
    with closing(ServerBackend(urls, key, limit_bytes, Isolation.DECLARED)) as backend:
        yield from backend.entries(thread.key, thread.conversation)
