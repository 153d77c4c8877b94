"""The Slack event for which the automation runner started this tick."""

import math
from contextlib import suppress

from slack_listener.slack import payloads
from slack_listener.slack.client import Refused
from slack_listener.slack.scopes import Scope, Wanted
from slack_listener.sources.source import Role, Source, SourceKind, Tick


class _RunnerEvents(Source):
    def __init__(self, tick: Tick) -> None:
        self._tick = tick
        self._messages = list(filter(None, map(payloads.latest_from_event, tick.pushed)))

    def step(self, role: Role) -> float:
        # The first scan says which channels are read. A listening tick has made one already.
        is_ready = role.is_bystander or (
            self._tick.has_scanned.is_set() and self._tick.intake.is_identified
        )
        while self._messages and is_ready and not role.is_stopping:
            self._tick.identify()
            with suppress(Refused):  # The poll meets the same refusal, and reports it.
                self._tick.offer_event(self._messages.pop(0))
        return math.inf


def _scopes(wanted: Wanted) -> list[Scope]:
    return [Scope("app_mentions:read", "start the runner on a mention")] if wanted.push else []


RUNNER_EVENTS = SourceKind("runner events", _RunnerEvents, _scopes)
