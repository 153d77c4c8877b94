"""The command line. With no verb, it runs one tick."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from slack_listener.errors import SetupError, Unavailable

VERBS = ("demo", "listen", "package", "deploy", "undeploy")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments:
        from slack_listener.tick.main import main as tick

        return tick()
    parser = argparse.ArgumentParser(prog="slack-listener", description=__doc__)
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    # Only the verb asked for is imported, unless help needs them all.
    for name in [arguments[0]] if arguments[0] in VERBS else VERBS:
        module = import_module(f"slack_listener.cli.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        verb = verbs.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(verb)
        verb.set_defaults(run=module.run)
    args = parser.parse_args(arguments)
    try:
        return int(args.run(args))
    except (SetupError, Unavailable) as error:
        print(f"slack-listener: {error}", file=sys.stderr)
        return 1
