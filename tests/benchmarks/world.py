"""A simulated workspace and model around a listener that has its default settings."""

import itertools
import re
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import certifi

from slack_listener.simulator import Reply, ScriptedModel, SlackSimulator
from tests.benchmarks.tables import print_table  # noqa: F401  (agent.py imports it from here)
from tests.support.listener import Listener, run

ROUND_TRIP_SECONDS = 0.1
PATIENCE_SECONDS = 90
READS = ("conversations.history", "conversations.replies")
TAG = re.compile(r"job\d{5}")


@contextmanager
def world(channels=1, *, socket=False, limits=True, tls=False, model_type=ScriptedModel):
    with ExitStack() as stack:
        slack = stack.enter_context(SlackSimulator(ROUND_TRIP_SECONDS, limits, tls))
        model = stack.enter_context(model_type(None))
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        made = stack.enter_context(World(slack, model, Path(folder), channels))
        made.env |= {"SLACK_APP_TOKEN": slack.app_token} if socket else {}
        made.env |= {"SSL_CERT_FILE": _trusted(slack, made.folder)} if tls else {}
        try:
            yield made
        except Exception as failure:
            for log in (made.output, made.state_dir / "listener.log"):
                if log.exists():
                    failure.add_note(f"The end of {log.name}:\n{log.read_text()[-2000:]}")
            raise


def _trusted(slack, folder):
    """The usual authorities and the simulator's. A client pays for loading them, as in real use."""
    bundle = folder / "authorities.pem"
    bundle.write_text(certifi.contents() + Path(slack.ca_file).read_text())
    return str(bundle)


class World(Listener):
    """Each request carries a tag, by which the model knows what to do for it."""

    def __init__(self, slack, model, folder, channels):
        super().__init__(slack, model, folder)
        self.channels = [self.channel, *(slack.add_channel(f"c{n}") for n in range(1, channels))]
        self.output = folder / "output.log"
        self.terminal_call = run
        self.requests = {}
        self._serial = itertools.count()
        model.script = self._respond
        for shortcut in ("LISTEN_SECONDS", "LEASE_SECONDS", "READS_PER_MINUTE", "PROGRESS"):
            self.env.pop(f"SLACK_{shortcut}", None)
        self.env.pop("LLM_NUM_RETRIES", None)
        self.env |= {
            "SLACK_LISTENER_VENV": sys.prefix,
            "SLACK_CHANNEL_IDS": ",".join(self.channels),
        }

    def request(self, *commands, model_seconds=0, channel=None, **fields):
        """Ask for something that takes these commands. Each is text, a call or a script."""
        tag = f"job{next(self._serial):05}"
        made = Request(self, tag, commands, model_seconds, channel or self.channel)
        self.requests[tag] = made
        made.send(**fields)
        return made

    def wait_for_socket(self):
        self.slack.wait_until(lambda: self.slack.socket_count, PATIENCE_SECONDS)

    def seconds_to_call(self, is_wanted, since, patience_seconds=PATIENCE_SECONDS):
        """From `since` until Slack's response to the first such call is back."""
        looked_at = 0
        while time.time() < since + patience_seconds or looked_at < len(self.slack.calls):
            new = self.slack.calls[looked_at:]
            looked_at += len(new)
            for call in new:
                if call.at >= since and not call.error and is_wanted(call):
                    return call.at + ROUND_TRIP_SECONDS - since
            time.sleep(0.05)  # The time comes from the call, so a slow look costs no accuracy.
        raise TimeoutError(f"Slack saw no such call in {patience_seconds} s.")

    def _respond(self, prompt):
        # A prompt without tools is no step of a turn: it asks for a title or a summary.
        said = [each["content"] for each in prompt.messages if each["role"] == "user"]
        tags = TAG.findall(str(said)) if prompt.tools else []
        return self.requests[tags[-1]].respond(prompt) if tags else "The answer."


class Request:
    """Its times are in seconds from when it was sent."""

    def __init__(self, world, tag, commands, model_seconds, channel):
        self._commands = commands
        self.channel = channel
        self.prompts = []
        self.prompted_at = []
        self._world = world
        self._tag = tag
        self._model_seconds = model_seconds
        self._answer = f"Finished {tag.removeprefix('job')}."

    def send(self, **fields):
        self.at = time.time()
        self.ts = self._world.ask(f"do {self._tag}", channel=self.channel, **fields)
        self.thread_ts = fields.get("thread_ts", self.ts)

    def reply(self, text):
        """Returns the time at which it was said."""
        at = time.time()
        self._world.reply(self.thread_ts, text, channel=self.channel)
        return at

    def respond(self, prompt):
        commands_done = len(self.prompts)  # A long turn's prompt no longer shows all its steps.
        self.prompted_at.append(time.time())
        self.prompts.append(prompt)
        if commands_done >= len(self._commands):
            return Reply(self._answer, delay_seconds=self._model_seconds)
        command = self._commands[commands_done]
        command = command(prompt) if callable(command) else command
        return self._world.terminal_call(command) if isinstance(command, str) else command

    def sign(self, patience_seconds=PATIENCE_SECONDS):
        """To the first reaction, status, card or post."""

        def is_sign(call):
            shows = call.method.startswith(("chat.", "reactions.add", "assistant.threads."))
            return shows and self._is_about(call)

        return self._world.seconds_to_call(is_sign, self.at, patience_seconds)

    def answer(self, since=None, patience_seconds=PATIENCE_SECONDS):
        return self.post(self._answer, since, patience_seconds)

    def post(self, words, since=None, patience_seconds=PATIENCE_SECONDS):
        """To a post with these words in its thread."""

        def is_it(call):
            is_post = call.method == "chat.postMessage" and self._is_about(call)
            return is_post and words in str(call.args)

        return self._world.seconds_to_call(is_it, since or self.at, patience_seconds)

    def slack_calls(self, within_seconds):
        """Polling is left out: a read counts only if it is of its thread, before its answer."""
        answered_at = self.at + self.answer() - ROUND_TRIP_SECONDS
        return [
            call.method
            for call in self._world.slack.calls
            if self.at <= call.at < answered_at + within_seconds
            if call.method not in READS or (self._is_about(call) and call.at < answered_at)
        ]

    def wait_for_file(self, name):
        """A sandbox hides its processes, so a command shows that it runs by making a file."""
        path = self._world.work(self.thread_ts, self.channel) / name
        self._world.slack.wait_until(path.exists, PATIENCE_SECONDS)

    def _is_about(self, call):
        args = call.args
        named = (args.get("thread_ts"), args.get("timestamp"), args.get("ts"))
        is_here = self.channel in (args.get("channel"), args.get("channel_id"))
        return is_here and (self.ts in named or self.thread_ts in named)
