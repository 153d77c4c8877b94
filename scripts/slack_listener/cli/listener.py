"""The configured listener as a verb sees it. Each part is opened only when it is used."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

from slack_listener.channels.names import ChannelNames
from slack_listener.channels.watched import Watched, can_answer_in, resolve
from slack_listener.cli import terminal
from slack_listener.clock import Clock
from slack_listener.errors import SetupError
from slack_listener.files import is_missing
from slack_listener.settings import load_without_secrets, variables
from slack_listener.slack import markup
from slack_listener.slack.client import Refused
from slack_listener.slack.message import Message
from slack_listener.slack.permalink import Permalink
from slack_listener.slack.workspace import Workspace
from slack_listener.sources.intake import Intake, may_ask
from slack_listener.sources.polling.cursors import ScanState
from slack_listener.state.choice import open_store
from slack_listener.state.presence import Presence
from slack_listener.state.records import Records
from slack_listener.state.sqlite import FILE_NAME, SqliteStore
from slack_listener.state.store import Store
from slack_listener.threads.following import ThreadView
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Decision

opened = ExitStack()  # Whatever a verb opens is closed when it ends.


class Listener:
    def __init__(
        self,
        deployed: str | None = None,
        *,
        writes: bool = False,
        found: Mapping[str, str] | None = None,
    ) -> None:
        """`deployed` names a listener on the runner. Unless it `writes`, no file is created."""
        self.variables = variables(os.environ) if found is None else found
        self.settings = load_without_secrets(self.variables)
        self.deployed = deployed
        self.clock = Clock()
        self._writes = writes
        terminal.mask.learn(self.settings.known_secrets)

    @property
    def where(self) -> str:
        """Its state's place, in words."""
        if self.deployed:
            return f"the KV store of {self.deployed} on the runner"
        return "the runner's KV store" if self._uses_kv else str(self._database)

    @cached_property
    def ledger(self) -> Ledger:
        store = opened.enter_context(closing(self._open_store()))
        presence = Presence(self.settings.state_dir)
        ledger = Ledger(store, self.clock, self.settings.lease_seconds, presence)
        ledger.header()
        return ledger

    @cached_property
    def slack(self) -> Workspace:
        if not self.settings.bot_token:
            raise SetupError("This needs Slack, and SLACK_BOT_TOKEN is not set. Run `init`.")
        return opened.enter_context(closing(Workspace(self.settings, self.clock)))

    @cached_property
    def names(self) -> ChannelNames:
        return ChannelNames(self.settings, self.slack.directory, self.records, saves=False)

    @cached_property
    def watched(self) -> Watched:
        return resolve(self.settings, self.slack.directory, self.names)

    @property
    def channels(self) -> set[str]:
        return self.watched.channels

    @property
    def tied_names(self) -> Mapping[str, str]:
        """Channel ids, by what the settings call them. A name is tied when it is first used."""
        for channel in self.channels:
            self.names.settings_for(channel)
        return self.names.tied

    @property
    def records(self) -> Records:
        return self.ledger.records

    @cached_property
    def scan(self) -> ScanState:
        return ScanState.load(self.records)

    def watches(self, channel: str) -> bool:
        return channel in self.channels or (
            self.settings.searches and can_answer_in(channel, self.slack.directory)
        )

    def decide(
        self, message: Message, thread_of: Callable[[Message], ThreadView] | None = None
    ) -> Decision:
        return self._intake.decide(message, thread_of)

    def decide_reaction(self, message: Message) -> tuple[str, Decision] | None:
        """Who asks about the message by a reaction, or else who was the first to be refused."""
        return self._intake.decide_reaction(message)

    def may_ask(self, channel: str, user: str) -> bool:
        return may_ask(self.slack.directory, self.names.settings_for, channel, user)

    def opens_scheduled_run(self, message: Message) -> bool:
        """Such a post is the listener's own, and yet a request."""
        is_opening = re.fullmatch(r"schedule:\w+:\d+", message.marker)
        return bool(is_opening) and self.slack.directory.me.wrote(message)

    def excerpt(self, message: Message) -> str:
        """Only the bot is named: other names would cost a call each."""
        me = self.slack.directory.me
        names = dict.fromkeys(me.ids, me.name)
        text = markup.readable(message.whole_text, lambda user: names.get(user, user))
        return terminal.excerpt(text)

    def fetch(self, link: Permalink) -> Message:
        try:
            for page in self.slack.reader.thread_pages(link.thread, float(link.ts), link.ts):
                for message in page.messages:
                    if message.ts == link.ts:
                        return message
        except Refused as refusal:
            if refusal.code != "thread_not_found":
                raise SetupError(f"The bot cannot read that message. {refusal}") from refusal
        raise SetupError("Slack has no such message. It may have been deleted.")

    @cached_property
    def _intake(self) -> Intake:
        return Intake(self.slack, self.ledger, self.clock, self.names.settings_for)

    @property
    def _database(self) -> Path:
        return self.settings.state_dir / FILE_NAME

    @property
    def _uses_kv(self) -> bool:
        return "AUTOMATION_KV_TOKEN" in self.variables

    def _open_store(self) -> Store:
        if self.deployed:
            return _deployed_store(self.variables, self.deployed)
        if self._writes:
            os.umask(0o077)
        elif not self._uses_kv and is_missing(self._database):
            return SqliteStore(Path(":memory:"))
        return open_store(self.variables, self.settings.state_dir)


def _deployed_store(found: Mapping[str, str], name: str) -> Store:
    from slack_listener.runner.deployment import Deployment  # These bring in requests.
    from slack_listener.state.kv import KvStore

    deployment = Deployment(found, name)
    if deployment.listener is None:
        others = ", ".join(deployment.other_listeners) or "none"
        raise SetupError(
            f"There is no listener named {name} at {deployment.url}. Others: {others}."
        )
    return KvStore(deployment.url, deployment.key, deployment.listener.id)
