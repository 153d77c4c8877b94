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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_permalink(parser)
    options.add_deployed(parser)


def run(args: argparse.Namespace) -> int:
    listener = Listener(args.deployed)
    ledger, message = listener.ledger, listener.fetch(args.link)
    number = _next_number(listener, message)
    decision = _decide_again(listener, message)
    header = ledger.header()
    ledger.belong_to(listener.slack.directory.me, header)
    request = Request(
        retry_id(message.ts, number), Origin.RETRY, message, decision, listener.clock.now()
    )
    if not ledger.claim(request):
        raise SetupError("Someone else has just asked for this retry.")
    moment = "after `resume`" if header.paused else "at the next tick"
    say(f"Queued retry {number}. It runs {moment}.")
    return 0


def _next_number(listener: Listener, message: Message) -> int:
    # Claims are read first, so that one that is released in between is found in the record.
    if listener.ledger.claims(message.thread):
        raise SetupError("Its thread has an unfinished request. Wait, or reply `!stop` there.")
    outcomes = listener.ledger.thread(message.thread).outcomes
    attempts = [each for each in outcomes if each.at == message.at]
    if not attempts:
        raise SetupError("There is no finished request for that message. `explain` says why.")
    if attempts[0].decision.command:
        raise SetupError("That message is a command, which only its author can give again.")
    return 1 + max(retry_number(each.request) for each in attempts)


def _decide_again(listener: Listener, message: Message) -> Decision:
    if not listener.watches(message.channel):
        raise SetupError("Its channel is no longer one that this listener reads.")
    decision = listener.decide(message, lambda _: ThreadView(followed=True, muted=False))
    if decision.command or not decision.taken:
        raise SetupError(f"It would not start a turn today: {decision.because}.")
    return decision
