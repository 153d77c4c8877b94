"""Runs in Hermes's environment: `launcher.py SLACK_URL NOTES COMMAND ...`.

Hermes has no setting for Slack's address, so slack_sdk's client is given the simulator's. A look-up
of any other host is refused and written to NOTES, so that the benchmark can report it.
"""

import runpy
import socket
import sys
from pathlib import Path

from slack_sdk.web.async_base_client import AsyncBaseClient

slack_url, notes, *command = sys.argv[1:]
initialise = AsyncBaseClient.__init__


def initialise_for_simulator(client, *arguments, **options):
    initialise(client, *arguments, **options)
    client.base_url = slack_url


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        with Path(notes).open("a") as file:
            file.write(f"{arguments[0]}\n")
        raise socket.gaierror(socket.EAI_NONAME, "The benchmark allows only loopback.")


AsyncBaseClient.__init__ = initialise_for_simulator
sys.addaudithook(refuse_other_hosts)
sys.argv = command
runpy.run_path(command[0], run_name="__main__")
