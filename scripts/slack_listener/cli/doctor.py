"""Check everything that an answer depends on, and name the fix for what fails.

It clones each repository, runs each set-up and starts each MCP server, in a folder that it then
deletes. It runs one short turn on each model, which the provider bills. It posts nothing unless
--post is given. It exits 1 if a check fails; warnings leave the exit code alone.
"""

import argparse
import sys
from collections.abc import Generator
from contextlib import closing

from slack_listener.cli import options
from slack_listener.cli.checks.plan import Plan
from slack_listener.cli.checks.trials import Trials
from slack_listener.cli.listener import Listener
from slack_listener.cli.terminal import complain, mask, report, say
from slack_listener.errors import SetupError
from slack_listener.findings import Finding, Level, as_lines, fail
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
    with closing(_examine(args)) as examined:
        for finding in examined:
            finding.text = mask(finding.text)  # Once split into lines, a long secret might show.
            # One cause, such as a damaged store, can fail several checks.
            if all(finding.text != each.text for each in findings):
                findings.append(finding)
                if not args.json:
                    say(*as_lines([finding]))
    report(findings, _summary, as_json=args.json)
    return 1 if _failures(findings) else 0


def _examine(args: argparse.Namespace) -> Generator[Finding]:
    try:
        listener = Listener(args.deployed, writes=True)
    except SetupError as error:
        yield fail("settings", str(error))
        return
    with closing(Trials(listener.settings)) as trials:
        plan = Plan(listener, trials, on_wait=_say_waiting)
        yield from plan.examine(post_in=args.post, calls_model=not args.skip_model)


def _say_waiting(check: str) -> None:
    if sys.stderr.isatty():
        complain(f"...   {check:<12} still running")


def _failures(findings: list[Finding]) -> int:
    return sum(each.level is Level.FAIL for each in findings)


def _summary(findings: list[Finding]) -> list[str]:
    failures = _failures(findings)
    return ["", f"{count(failures, 'check')} failed." if failures else "No check failed."]
