"""Check everything that an answer depends on, and name the fix for what fails.

It posts nothing unless --post is given. It runs one short turn on each configured model, which
the provider bills. It exits 1 if a check fails; warnings leave the exit code alone.
"""

import argparse
from collections.abc import Iterator

from slack_listener.cli import options
from slack_listener.cli.checks import machine, model, posting, sandbox, slack_app
from slack_listener.cli.listener import Listener
from slack_listener.cli.terminal import report, say
from slack_listener.errors import SetupError
from slack_listener.findings import Finding, Level, as_lines, fail, guarded, warn
from slack_listener.threads.wording import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--skip-model", action="store_true", help="make no model call")
    parser.add_argument(
        "--post",
        metavar="CHANNEL",
        help="try an answer, a card and an upload in this channel (a name or id), then delete them",
    )
    options.add_json(parser)
    options.add_deployed(parser)


def run(args: argparse.Namespace) -> int:
    findings: list[Finding] = []
    for finding in _examine(args):
        # One cause, such as a damaged store, can fail several checks.
        if all(finding.text != each.text for each in findings):
            findings.append(finding)
            if not args.json:
                say(*as_lines([finding]))
    report(findings, _summary, as_json=args.json)
    return 1 if _failures(findings) else 0


def _examine(args: argparse.Namespace) -> Iterator[Finding]:
    try:
        listener = Listener(args.deployed, writes=True)
    except SetupError as error:
        yield fail("settings", str(error))
        return
    yield from guarded("settings", machine.settings(listener))
    yield from guarded("store", machine.store(listener))
    if listener.settings.bot_token:
        yield from guarded("token", slack_app.check_all(listener))
        yield from guarded("store", machine.ownership(listener))
        if args.post:
            yield from guarded("post", posting.check_all(listener, args.post))
    elif args.post:
        yield fail("post", "--post needs SLACK_BOT_TOKEN, which is not set here.")
    else:
        yield warn("token", "Slack was not checked: SLACK_BOT_TOKEN is not set here.")
    yield from sandbox.confinement(listener)
    yield from guarded("last tick", machine.schedule(listener))
    if not args.skip_model:
        yield from guarded("model", model.models(listener))


def _failures(findings: list[Finding]) -> int:
    return sum(each.level is Level.FAIL for each in findings)


def _summary(findings: list[Finding]) -> list[str]:
    failures = _failures(findings)
    return ["", f"{count(failures, 'check')} failed." if failures else "No check failed."]
