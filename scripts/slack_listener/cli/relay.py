"""In push mode, pass Slack's events to the runner's webhook, and answer Slack's URL check.

It holds no secret, and is needed only until Slack has accepted the address.
"""

import argparse

from slack_listener.cli.terminal import say
from slack_listener.errors import SetupError
from slack_listener.runner.relay import relay
from slack_listener.settings import values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("webhook_url", type=values.url, help="the address that deploy printed")
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=int, default=3000, help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    try:
        server = relay(args.webhook_url, args.host, args.port)
    except (OSError, OverflowError) as error:
        raise SetupError(f"Cannot listen on {args.host}:{args.port}: {error}.") from error
    say(f"Relaying http://{args.host}:{server.server_port} to {args.webhook_url}")
    with server:
        server.serve_forever()
    return 0
