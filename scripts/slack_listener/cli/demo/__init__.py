"""Watch a bug report become a pull request, in a simulated Slack. It needs no token or network.

With a request of your own, the model in LLM_MODEL answers it, and you decide any approval.
Your Slack settings and your listener's state are not used.
"""

import argparse
import os
import signal

from slack_listener.errors import SetupError
from slack_listener.settings import model, variables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("request", nargs="*", help="what to ask your own model")


def run(args: argparse.Namespace) -> int:
    from rich.console import Console

    from slack_listener.cli.demo import plays

    request = " ".join(args.request).strip()
    llm = _own_model() if request else {}
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # It then clears up when terminated.
    if request:
        plays.with_model(Console(), request, llm)
    else:
        plays.scripted(Console())
    return 0


def _own_model() -> dict[str, str]:
    found = variables(os.environ)
    llm = {name: each for name, each in found.items() if name.startswith("LLM_")}
    if "LLM_MODEL" not in llm:
        raise SetupError(
            "A request of your own needs a model: set LLM_MODEL and LLM_API_KEY. "
            "Without a request, the demo uses a scripted one."
        )
    return llm | model.credentials(found, [llm["LLM_MODEL"]])
