"""What runs a checkout's scripts. They are shell text, so that an agent-server can run them too.

A value reaches a script only as a variable, so that text stays text.
"""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from slack_listener.agent.checkout.repositories import CheckoutFailed

GIT_SECONDS = 900
OUTPUT_BYTES = 50_000_000
OUT_OF_TIME = 124  # This is the exit code that `timeout` gives.
CANCELLED = "it was cancelled"


class Output(NamedTuple):
    exit_code: int
    stdout: bytes
    stderr: str  # Only its end is kept.

    def checked(self) -> bytes:
        if self.exit_code == OUT_OF_TIME:
            raise CheckoutFailed("git ran out of time")
        if self.exit_code:
            raise CheckoutFailed(self.stderr or f"git ended with exit code {self.exit_code}")
        return self.stdout


class Shell(Protocol):
    def run(
        self,
        script: str,
        variables: Mapping[str, str],
        seconds: float = GIT_SECONDS,
        limit_bytes: int = OUTPUT_BYTES,
    ) -> Output:
        """A script that prints more than the limit is ended, and one byte more is returned."""
