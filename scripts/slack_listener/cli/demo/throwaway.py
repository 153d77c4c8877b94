"""A throwaway listener: real ticks, a simulated workspace, and state in a temporary folder."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import slack_listener
from slack_listener import logs
from slack_listener.clock import Clock
from slack_listener.errors import SetupError
from slack_listener.simulator import SlackSimulator
from slack_listener.state.choice import open_store
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.thread import Result

LOOK_SECONDS = 0.05
STOP_SECONDS = 10

_INHERITED = {
    *("PATH", "HOME", "LANG", "LC_ALL", "TZ", "SLACK_LISTENER_VENV"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "HTTP_PROXY", "HTTPS_PROXY"),
}


class ThrowawayListener:
    """One thread in one channel."""

    def __init__(self, slack: SlackSimulator, folder: Path, settings: Mapping[str, str]) -> None:
        self.slack = slack
        self._folder = folder
        self._requester = slack.add_user("you")
        self._key = ThreadKey(slack.add_channel("ops"), "")
        self._store = open_store({}, folder / "state")
        self._ledger = Ledger(self._store, Clock(), 0)
        self._tick: subprocess.Popen[str] | None = None
        (folder / ".env").touch()
        unproxied = f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}"
        self._environment = {
            **{name: each for name, each in os.environ.items() if name.upper() in _INHERITED},
            **settings,
            "no_proxy": unproxied.rstrip(","),
            "PYTHONPATH": str(Path(slack_listener.__file__).parents[1]),
            "SLACK_LISTENER_ENV_FILE": str(folder / ".env"),
            "SLACK_STATE_DIR": str(folder / "state"),
            "SLACK_API_URL": slack.url,
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_CHANNEL_ID": self._key.channel,
            "SLACK_READS_PER_MINUTE": "600",
        }

    def say(self, text: str, **fields: Any) -> str:
        channel, root = self._key
        ts = self.slack.say(channel, self._requester, text, thread_ts=root or None, **fields)
        self._key = ThreadKey(channel, root or ts)
        return ts

    def await_answer(
        self,
        request: str,
        show: Callable[[list[dict[str, Any]]], None],
        decide: Callable[[], str],
        timeout_seconds: float,
    ) -> None:
        """`decide` gives the reply to each approval. Raises SetupError unless an answer comes."""
        deadline, asked = time.monotonic() + timeout_seconds, set()
        while time.monotonic() < deadline:
            self._keep_ticking()
            is_busy = bool(self._ledger.open_claims())
            thread = self._ledger.thread(self._key)
            show(self.slack.thread(*self._key))
            outcome = next((each for each in thread.outcomes if each.request == request), None)
            if outcome and not (is_busy or self._ledger.open_claims()):
                if outcome.result is Result.ANSWERED:
                    return
                raise SetupError(f"No answer came ({outcome.cause or outcome.result}).{self._log}")
            approval = thread.approval
            is_shown = approval and approval.ts and not self.slack.open_streams()
            if approval and is_shown and approval.ts not in asked:
                asked.add(approval.ts)
                show(self.slack.thread(*self._key))
                self.say(decide())
            time.sleep(LOOK_SECONDS)
        raise SetupError(f"No answer came in {timeout_seconds:.0f} s.{self._log}")

    def close(self) -> None:
        self._store.close()
        if self._tick:
            self._tick.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._tick.communicate(timeout=STOP_SECONDS)
            self._tick.kill()
            self._tick.communicate()

    def _keep_ticking(self) -> None:
        """This stands in for cron."""
        if self._tick:
            if self._tick.poll() is None:
                return
            _, complaint = self._tick.communicate()
            if self._tick.returncode:
                raise SetupError(f"The demo's tick failed.\n{complaint.strip()}")
        self._tick = subprocess.Popen(
            [sys.executable, "-P", "-m", "slack_listener"],
            env=self._environment,
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    @property
    def _log(self) -> str:
        """The log's last lines are quoted, since its folder is about to be deleted."""
        log = self._folder / "state" / logs.FILE_NAME
        lines = log.read_text(encoding="utf-8").splitlines() if log.exists() else []
        return "".join(f"\n  {line}" for line in lines[-3:])


@contextmanager
def throwaway_listener(settings: Mapping[str, str]) -> Iterator[ThrowawayListener]:
    with SlackSimulator() as slack, TemporaryDirectory(prefix="slack-listener-demo-") as folder:
        made = ThrowawayListener(slack, Path(folder), settings)
        try:
            yield made
        finally:
            made.close()
