"""Show who asked for what, each action, each approval, and what the agent reached or changed.

Times are in UTC. The record is kept for SLACK_AUDIT_DAYS, however soon its threads are pruned.
"""

import argparse
import json
import re
from collections.abc import Iterable, Iterator
from itertools import batched

from slack_listener.audit.entry import Entry, Kind
from slack_listener.cli import options, terminal
from slack_listener.cli.listener import Listener
from slack_listener.cli.reports.attempts import link_to
from slack_listener.cli.reports.names import Names
from slack_listener.errors import SetupError
from slack_listener.thread_key import ThreadKey

PRINTED_AT_ONCE = 5000  # A long record is printed as it is read.

_SLACK_ID = re.compile(r"[BCDGUW][A-Z0-9]{8,}")
_DECISIONS = (Kind.APPROVED, Kind.NOT_APPROVED)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_since(parser, default="24h")
    parser.add_argument("--user", help="only this person or bot: an id, or a name")
    parser.add_argument("--channel", help="only this channel: an id, or a name")
    options.add_json(parser)
    options.add_deployed(parser)


def run(args: argparse.Namespace) -> int:
    listener = Listener(args.deployed)
    log, names, since = listener.ledger.audit, Names(listener), args.since(listener.clock.now())
    user, channel = args.user or "", args.channel or ""
    if _is_name(user) or _is_name(channel):
        users, channels = log.users_and_channels(since)
        user, channel = _id_of(user, users, names), _id_of(channel, channels, names)
    entries = log.read(since, user, channel)
    if args.json:
        _print_json(entries)
    else:
        _print_table(entries, names, f"Nothing is on record since {terminal.when(since)}.")
    return 0


def _is_name(typed: str) -> bool:
    return bool(typed) and not _SLACK_ID.fullmatch(typed)


def _id_of(typed: str, on_record: set[str], names: Names) -> str:
    if not _is_name(typed) or typed in on_record:
        return typed
    found = names.ids_named(typed, on_record)
    if not found:
        raise SetupError(
            f"Nothing on record in that time is known by the name {typed}. Try an earlier "
            "--since, or give its id. Names need SLACK_BOT_TOKEN."
        )
    if len(found) > 1:
        raise SetupError(f"Several are named {typed}. Give one of their ids: {', '.join(found)}.")
    return found[0]


def _print_table(entries: Iterable[Entry], names: Names, if_none: str) -> None:
    is_empty = True
    for batch in batched(entries, PRINTED_AT_ONCE, strict=False):
        is_empty = False
        names.learn(slack_id for each in batch for slack_id in (each.user, each.channel))
        terminal.say(*terminal.wrapped(terminal.columns([_row(each, names) for each in batch])))
    if is_empty:
        terminal.say(if_none)


def _row(entry: Entry, names: Names) -> list[str]:
    user, detail = names(entry.user) or "-", entry.detail
    if entry.kind in _DECISIONS and entry.user:
        detail = detail.replace(f"@{entry.user}", f"@{user}", 1)
    return [
        terminal.when(entry.at).removesuffix(" UTC"),
        user,
        names(entry.channel),
        entry.thread_ts or "-",
        entry.kind.replace("_", " "),
        terminal.one_line(detail),
    ]


def _print_json(entries: Iterable[Entry]) -> None:
    """One list, with an entry on each line."""
    separator = ""
    print("[", end="")
    for batch in batched(_as_json(entries), PRINTED_AT_ONCE, strict=False):
        print(separator, ",\n".join(batch), sep="\n", end="")
        separator = ","
    print("\n]")


def _as_json(entries: Iterable[Entry]) -> Iterator[str]:
    for entry in entries:
        thread = ThreadKey(entry.channel, entry.thread_ts)
        yield json.dumps(
            {
                "id": entry.id,
                "at": entry.at,
                "user": entry.user,
                "channel": entry.channel,
                "thread_ts": entry.thread_ts,
                "link": link_to(thread, thread.ts) if thread.ts else "",
                "kind": entry.kind,
                "detail": terminal.mask(entry.detail),
            }
        )
