"""Carrying a command from the top level of a conversation to the threads that it is meant for."""

from dataclasses import dataclass

from slack_listener.commands import top_level
from slack_listener.slack import permalink
from slack_listener.slack.directory import Directory
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Request


@dataclass
class Forwarder:
    ledger: Ledger
    directory: Directory

    def forward(self, request: Request, now: float) -> str:
        """Returns the command's answer. It is safe to repeat, as a copy keeps the command's id."""
        here, keys = request.message.thread, set(self.ledger.open_claims())
        if top_level.needs_finished_threads(request):
            keys.update(self.ledger.thread_keys())
        others = [
            self._read(key) for key in sorted(keys) if key.channel == here.channel and key != here
        ]
        reply, copies = top_level.forward(request, others, self._link, now)
        for copy in copies:
            self.ledger.claim(copy)
        return reply

    def _read(self, key: ThreadKey) -> top_level.Other:
        # Claims are read first, so that one that is released in between is found in the record.
        claims = self.ledger.claims(key)
        return top_level.Other(self.ledger.thread(key), claims)

    def _link(self, key: ThreadKey) -> str:
        return permalink.build(self.directory.me.url, key, key.ts)
