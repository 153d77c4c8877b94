"""Git with the listener's own credentials. It must never run in a folder that an agent wrote."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from slack_listener.agent.checkout import credentials, mirrors
from slack_listener.agent.checkout.local_shell import LocalShell
from slack_listener.agent.checkout.shell import GIT_SECONDS, OUT_OF_TIME, OUTPUT_BYTES, Output
from slack_listener.agent.sandbox.processes import Supervisor
from slack_listener.settings import Settings


class Git(mirrors.Mirrors):
    """What it runs ends at `close`, which any thread may call, and when this process dies."""

    def __init__(self, settings: Settings, secrets: Mapping[str, str] | None = None) -> None:
        """`secrets` are further variables, which the operator's credential helper may read."""
        token = {credentials.TOKEN: settings.github_token} if settings.github_token else {}
        given = {**os.environ, **(secrets or {}), **token}
        self._local = LocalShell(Supervisor)
        variables = credentials.for_mirroring(given, settings.github_url)
        super().__init__(self._local, settings.state_dir, variables)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(
        self,
        *arguments: str | Path,
        directory: Path,
        stdin: Path | None = None,
        seconds: float = GIT_SECONDS,
        limit_bytes: int = OUTPUT_BYTES,
    ) -> Output:
        """Raises CheckoutFailed if it is closed or past a limit, but not for git's own failure."""
        words = ("-C", directory, *arguments)
        variables = {f"word{number}": str(each) for number, each in enumerate(words)}
        script = "exec git " + " ".join(f'"${name}"' for name in variables)
        variables["input"] = str(stdin or os.devnull)
        output = self._script(f'{script} <"$input"', variables, seconds, limit_bytes)
        if output.exit_code == OUT_OF_TIME or len(output.stdout) > limit_bytes:
            output.checked()
        return output

    def prune(self, unused_seconds: float) -> None:
        """Delete the mirrors that no thread has used for so long."""
        variables = mirrors.prune_variables(self._base, unused_seconds)
        if Path(variables["caches"]).exists():
            self._script(mirrors.PRUNE, variables, GIT_SECONDS)

    def close(self) -> None:
        self._local.close()
