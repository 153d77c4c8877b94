"""Run a finished request again, as its message now reads.

Its author must still be allowed to ask, and nothing in its thread may be unfinished.
"""

import argparse

from slack_listener.cli import options
from slack_listener.cli.listener import Listener
from slack_listener.cli.terminal import say
from slack_listener.errors import SetupError
from slack_listener.slack.message import Message
from slack_listener.threads.following import ThreadView
from slack_listener.threads.request import Decision, Origin, Request, retry_id, retry_number
from slack_listener.threads.thread import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_permalink(parser)
    options.add_deployed(parser)


def run(args: argparse.Namespace) -> int:
    listener = Listener(args.deployed)
    ledger, message = listener.ledger, listener.fetch(args.link)
    attempts = _attempts(listener, message)
    number = 1 + max(retry_number(each.request) for each in attempts)
    asked, decision = _decide_again(listener, message, attempts[0])
    header = ledger.header()
    ledger.belong_to(listener.slack.directory.me, header)
    request = Request(
        retry_id(message.ts, number),
        Origin.RETRY,
        asked,
        decision,
        listener.clock.now(),
        written_by=message.author if attempts[0].origin is Origin.REACTION else "",
    )
    if not ledger.claim(request):
        raise SetupError("Someone else has just asked for this retry.")
    moment = "after `resume`" if header.paused else "at the next tick"
    say(f"Queued retry {number}. It runs {moment}.")
    return 0


def _attempts(listener: Listener, message: Message) -> list[Outcome]:
    # Claims are read first, so that one that is released in between is found in the record.
    if listener.ledger.claims(message.thread):
        raise SetupError("Its thread has an unfinished request. Wait, or reply `!stop` there.")
    outcomes = listener.ledger.thread(message.thread).outcomes
    attempts = [each for each in outcomes if each.at == message.at]
    if not attempts:
        raise SetupError("There is no finished request for that message. `explain` says why.")
    if attempts[0].decision.command:
        raise SetupError("That message is a command, which only its author can give again.")
    if attempts[0].origin is Origin.SCHEDULE:
        raise SetupError("That is a run of a schedule. Reply in its thread to ask for it again.")
    return attempts


def _decide_again(listener: Listener, message: Message, first: Outcome) -> tuple[Message, Decision]:
    """What a reaction asked for is asked again by whoever has reacted, never by its author."""
    if not listener.watches(message.channel):
        raise SetupError("Its channel is no longer one that this listener reads.")
    if first.origin is Origin.REACTION:
        reaction = listener.decide_reaction(message)
        if reaction is None:
            raise SetupError("A reaction asked for it, and it no longer has a trigger reaction.")
        message, decision = message.as_asked_by(reaction[0]), reaction[1]
    else:
        decision = listener.decide(message, lambda _: ThreadView(followed=True, muted=False))
    if decision.command or not decision.taken:
        raise SetupError(f"It would not start a turn today: {decision.because}.")
    return message, decision
