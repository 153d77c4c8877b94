"""A listener under test, in a simulated workspace with one channel and one person."""

import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from msgspec.structs import replace

from slack_listener.cards.views import OPEN_MARKER
from slack_listener.clock import Clock
from slack_listener.settings import variables
from slack_listener.simulator import Call
from slack_listener.sources.polling.cursors import ScanState
from slack_listener.state.choice import open_store
from slack_listener.state.sqlite import SqliteStore
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Ledger
from slack_listener.tick import life
from slack_listener.tick.wiring import assemble, load_settings
from tests.support.agent_process import lend

ROOT = Path(__file__).parents[2]
_assembling = threading.Lock()  # Each tick in this process replaces the one log handler.


def run(command, risk="LOW"):
    """A terminal call, for a model's script."""
    return Call("terminal", command=command, **({"security_risk": risk} if risk else {}))


class Listener:
    """`tick` and `listening` run in this process, on a shared host; `spawn` runs a real one."""

    def __init__(self, slack, model, folder, shared_host=None):
        self.slack = slack
        self.model = model
        self.folder = folder
        self.state_dir = folder / "state"
        self.channel = slack.add_channel("ops")
        self.requester = slack.add_user("requester")
        self.mention = f"<@{slack.bot_user_id}>"
        (folder / "home").mkdir()
        (folder / ".env").touch()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder / "home"),
            "SLACK_LISTENER_ENV_FILE": str(folder / ".env"),
            "SLACK_STATE_DIR": str(self.state_dir),
            "SLACK_API_URL": slack.url,
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_CHANNEL_ID": self.channel,
            "SLACK_LISTEN_SECONDS": "0",
            "SLACK_LEASE_SECONDS": "6",
            "SLACK_READS_PER_MINUTE": "6000",
            "SLACK_PROGRESS": "off",
            "LLM_NUM_RETRIES": "0",
            **model.env,
        }
        self._shared_host = shared_host
        self._processes = []
        self._opened = ExitStack()
        self._stores = {}
        self.local_time = slack.now  # Time passes on this machine as it does in Slack.

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.communicate()
        self._opened.close()

    # Running it

    def tick(self, **settings):
        """Returns what it would tell the operator."""
        return self.run(self.assemble(**settings))

    @contextmanager
    def listening(self, **settings):
        parts = self.assemble(**{"SLACK_LISTEN_SECONDS": "600", **settings})
        with ThreadPoolExecutor(1) as pool:
            ticking = pool.submit(self.run, parts)
            try:
                yield parts
            finally:
                parts.shutdown.begin(2)
                ticking.result()

    def assemble(self, **settings):
        found = variables(self.env | settings)
        with _assembling:
            parts = assemble(load_settings(found, None), found, clock=Clock(self.local_time))
        for part in (parts.slack, parts.store, parts.presence):
            self._opened.callback(part.close)
        lend(parts.backend, self._shared_host)
        if parts.settings.backend == "server":
            self._opened.callback(parts.backend.close)
        return parts

    def run(self, parts):
        life.run(parts)
        self.expect_no_defect()
        return parts.problems.reported

    def spawn(self, *arguments, **settings):
        process = subprocess.Popen(
            [sys.executable, ROOT / "scripts/agent_poll.py", *arguments],
            env=self.env | settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._processes.append(process)
        return process

    def command(self, *arguments, **settings):
        """Run the command line, or with no arguments one tick, to its end."""
        process = self.spawn(*arguments, **settings)
        out, errors = process.communicate(timeout=120)
        return subprocess.CompletedProcess(arguments, process.returncode, out, errors)

    def configure(self, toml):
        (self.folder / "channels.toml").write_text(toml)
        self.env["SLACK_LISTENER_CONFIG"] = "channels.toml"

    def expect_no_defect(self):
        assert not self.defects, self.log

    @property
    def defects(self):
        return re.findall(r'^\S+ error .*|^.*"level": "error".*', self.log, re.M)

    # Speaking to it

    def ask(self, text="hello", *, user=None, channel=None, **fields):
        return self.say(f"{self.mention} {text}", user=user, channel=channel, **fields)

    def say(self, text, *, user=None, channel=None, **fields):
        return self.slack.say(channel or self.channel, user or self.requester, text, **fields)

    def reply(self, thread_ts, text, **fields):
        return self.say(text, thread_ts=thread_ts, **fields)

    # Looking

    def posts(self, ts, channel=None):
        """Every message of the bot's in a thread, cards and files included."""
        thread = self.slack.thread(channel or self.channel, ts)
        return [each for each in thread[1:] if each.get("user") == self.slack.bot_user_id]

    def answers(self, ts, channel=None):
        """The text of each thing that it said there."""
        return [each["text"] for each in self.posts(ts, channel) if marker(each)[:1].isdigit()]

    def wait_for_answers(self, ts, count=1, channel=None, timeout_seconds=120):
        self.slack.wait_until(lambda: len(self.answers(ts, channel)) >= count, timeout_seconds)
        return self.answers(ts, channel)

    def once_a_card_is_open(self, reply):
        """A step of a model's script. A turn that ends before its card has opened gets none."""

        def is_open():
            with self.slack.lock:
                posts = self.slack.channels[self.channel].messages.values()
                return self.slack.open_streams() or OPEN_MARKER in map(marker, posts)

        return lambda prompt: self.slack.wait_until(is_open) and reply

    def calls(self, method):
        return [each for each in self.slack.calls if each.method == method]

    def work(self, ts, channel=None):
        """The embedded agent's working directory for a thread."""
        return self.state_dir / "threads" / f"{channel or self.channel}-{ts}" / "work"

    def record(self, ts, channel=None):
        return self.ledger.thread(ThreadKey(channel or self.channel, ts))

    @property
    def ledger(self):
        return Ledger(self.store, Clock(self.slack.now), 6)

    @property
    def store(self):
        token = self.env.get("AUTOMATION_KV_TOKEN")
        if token not in self._stores:
            self._stores[token] = self._opened.enter_context(
                closing(open_store(self.env, self.state_dir))
            )
        return self._stores[token]

    def store_in_memory(self):
        """An empty store apart from the listener's own. It is closed with the listener."""
        return self._opened.enter_context(closing(SqliteStore(Path(":memory:"))))

    @property
    def scan(self):
        return ScanState.load(self.ledger.records)

    def change_scan(self, **changes):
        replace(self.scan, **changes).save(self.ledger.records)

    @property
    def log(self):
        return (self.state_dir / "listener.log").read_text()


def marker(message):
    return message.get("metadata", {}).get("event_payload", {}).get("id", "")
