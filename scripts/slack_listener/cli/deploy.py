"""Create or update the listener on an OpenHands automation runner."""

import argparse
import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace

from slack_listener.errors import SetupError
from slack_listener.runner import DEPLOYMENT_VARIABLE, schedule
from slack_listener.runner.automations import Capabilities
from slack_listener.runner.deployment import SOCKET_SOURCE, Deployment, Plan
from slack_listener.runner.quota import Quota
from slack_listener.runner.shipped_settings import needed_secrets, settings_files
from slack_listener.runner.tarball import build_tarball
from slack_listener.runner.trigger import event_trigger
from slack_listener.settings import Settings, load_without_secrets, values, variables

SHORTEST_TIMEOUT_SECONDS = 60
LONGEST_TIMEOUT_SECONDS = 1800
SHARED_SERVER_WARNING = (
    "Every action will wait for approval. With no AGENT_SERVER_URLS, turns run on the agent-server"
    " that keeps the Slack token, where a command can read it. Give it a server of its own, or"
    " accept that with AGENT_CONFINEMENT=off."
)
LEAVING_PUSH_WARNING = (
    "This changes the listener from push to poll mode, in which Slack's events start no run. To"
    " keep push mode, deploy with --mode push."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_name_argument(parser)
    add = parser.add_argument
    add("--mode", choices=["poll", "push"], default="poll", help="default: %(default)s")
    add(
        "--source",
        choices=["webhook", "socket"],
        help="in push mode: a signed webhook (the default) or the runner's Socket Mode source",
    )
    add(
        "--schedule",
        metavar="CRON",
        help="default: every minute, or every five in push mode; in Cloud, what your quota allows",
    )
    add("--timeout", type=int, metavar="SECONDS", help="of one run; default: the runner's longest")
    add("--model", metavar="PROFILE", help="one of the platform's model profiles")
    add("--alongside", action="store_true", help="allow listeners of other apps or channels")
    add("--skip-secret-check", action="store_true", help="for a platform that is out of reach")
    add("--dry-run", action="store_true", help="check and show everything, change nothing")


def add_name_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--name",
        type=_name,
        default="slack-listener",
        help="the automation's; default: %(default)s",
    )


def run(args: argparse.Namespace) -> int:
    found = variables(os.environ)
    settings = load_without_secrets(found)
    signing_secret = _signing_secret(args, found)
    files = settings_files(found, settings)
    deployment = Deployment(found, args.name)
    quota = deployment.quota()
    plan = _plan(args, settings, deployment.api.capabilities(), quota)
    files[".env"] += _own_settings(args.name, plan, found, settings).encode()
    digest = hashlib.sha256(build_tarball(files)).hexdigest()[:12]
    files[".env"] += f"{DEPLOYMENT_VARIABLE}={digest}\n".encode()
    tarball, plan = build_tarball(files), replace(plan, deployment=digest)

    _check(args, deployment, plan, needed_secrets(found, settings))
    if settings.backend == "server" and not settings.server_urls and settings.confinement:
        print(SHARED_SERVER_WARNING)
    if quota:
        print(*schedule.describe_cost(plan.schedule, args.mode, quota), "", sep="\n")
    if deployment.is_pushed and args.mode == "poll":
        print(LEAVING_PUSH_WARNING)
    action = "update" if deployment.listener else "create"
    if args.dry_run:
        print(f"Would {action} {args.name} at {deployment.url}, from {len(tarball):,} bytes:")
        print(json.dumps(plan.listener_fields(), indent=2), files[".env"].decode(), sep="\n")
        return 0

    webhook_url = signing_secret and deployment.register_webhook(signing_secret)
    listener = deployment.apply(plan, tarball)
    print(f"{action.title()}d {args.name} ({listener.id}). It polls at `{plan.schedule}`.")
    if webhook_url:
        print(f"Its webhook is {webhook_url}")
        print("The runner does not answer Slack's URL check, so give Slack the address of a relay.")
        print(f"Start one with `relay {webhook_url}`.")
    return 0


def _own_settings(name: str, plan: Plan, found: Mapping[str, str], settings: Settings) -> str:
    # The state is kept outside the run's directory, apart from any other listener's.
    lines = f"SLACK_STATE_DIR=~/.local/state/slack-listener-runs/{name}\n"
    pace = schedule.pace(plan.schedule)
    gap_minutes = pace.longest_gap_minutes if pace else 0
    if gap_minutes >= settings.lookback_minutes and "SLACK_POLL_LOOKBACK_MINUTES" not in found:
        # A channel's first scan must reach back to what was asked since the run before it.
        lines += f"SLACK_POLL_LOOKBACK_MINUTES={gap_minutes + settings.lookback_minutes:g}\n"
    return lines


def _name(typed: str) -> str:
    # It also names the webhook's source and a folder.
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,43}[a-z0-9])?", typed) or typed == SOCKET_SOURCE:
        raise argparse.ArgumentTypeError(
            f"expected up to 45 lowercase letters, digits and hyphens, other than {SOCKET_SOURCE!r}"
        )
    return typed


def _signing_secret(args: argparse.Namespace, found: Mapping[str, str]) -> str | None:
    if args.source and args.mode != "push":
        raise SetupError("--source needs --mode push.")
    if args.mode != "push" or args.source == "socket":
        return None
    secret = values.text(found.get("SLACK_SIGNING_SECRET", ""))
    if not re.fullmatch(r"[\w-]{8,255}", secret):
        raise SetupError(
            "A webhook needs SLACK_SIGNING_SECRET: the Slack app's Signing Secret, under Basic"
            " Information."
        )
    return secret


def _plan(
    args: argparse.Namespace, settings: Settings, runner: Capabilities, quota: Quota | None
) -> Plan:
    if "kvStore" not in runner.features:
        raise SetupError("This runner has no KV store. Start it with AUTOMATION_KV_SECRET.")
    if args.source == "socket" and SOCKET_SOURCE not in runner.event_sources:
        raise SetupError(
            "This runner has no Socket Mode source. Start it with AUTOMATION_SLACK_APPS, or use"
            " --source webhook."
        )
    longest = runner.max_automation_timeout_seconds
    timeout_seconds = (
        min(longest, LONGEST_TIMEOUT_SECONDS) if args.timeout is None else args.timeout
    )
    if not SHORTEST_TIMEOUT_SECONDS <= timeout_seconds <= longest:
        raise SetupError(f"--timeout: expected {SHORTEST_TIMEOUT_SECONDS} to {longest} seconds.")
    source = SOCKET_SOURCE if args.source == "socket" else args.name
    return Plan(
        schedule=args.schedule or schedule.default(args.mode, quota),
        timeout_seconds=timeout_seconds,
        model_profile=args.model,
        event_trigger=event_trigger(source, settings) if args.mode == "push" else None,
    )


def _check(
    args: argparse.Namespace, deployment: Deployment, plan: Plan, secret_names: list[str]
) -> None:
    objections = deployment.objections(plan)
    if objections:
        raise SetupError("\n  ".join(["The runner would refuse this:", *objections]))
    running = deployment.listener and deployment.listener.state == "ACTIVE"
    if deployment.other_listeners and not (args.alongside or running):
        other = deployment.other_listeners[0]
        raise SetupError(
            f"The listener {other} is already on this runner. Automations share no state, so both"
            f" would answer the same message. To change it, pass --name {other}. If this one has"
            " another Slack app or other channels, pass --alongside."
        )
    missing = [] if args.skip_secret_check else deployment.missing_secrets(secret_names)
    if missing:
        raise SetupError(
            f"The platform lacks these secrets: {', '.join(missing)}. Add them under Settings,"
            " Secrets, then deploy again."
        )
