"""Putting a tick's parts together from its variables."""

import math
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

from slack_listener import logs
from slack_listener.agent.embedded.backend import EmbeddedBackend
from slack_listener.agent.interface import Backend, Isolation
from slack_listener.channels.names import ChannelNames
from slack_listener.clock import Clock
from slack_listener.errors import SetupError
from slack_listener.problems import Problems
from slack_listener.redaction import Mask
from slack_listener.runner import DEPLOYMENT_VARIABLE, Currency
from slack_listener.settings import (
    DEFINITIONS,
    NEEDED_TO_ANSWER,
    Settings,
    is_secret,
    load,
    load_without_secrets,
)
from slack_listener.shutdown import Shutdown
from slack_listener.slack.workspace import Workspace
from slack_listener.state.choice import make_state_dir, open_store
from slack_listener.state.presence import Presence
from slack_listener.state.store import Store
from slack_listener.threads.ledger import Ledger
from slack_listener.tick.changes import FileWatch
from slack_listener.tick.heartbeat import Heartbeat
from slack_listener.tick.upkeep import Upkeep
from slack_listener.turn.places import Places

if TYPE_CHECKING:
    from slack_listener.runner.run import Run
    from slack_listener.turn.wiring import Drivers

REPLACED_GRACE_SECONDS = 1800
REMOVED_GRACE_SECONDS = 2

_MODEL_SECRETS = [
    *("LLM_API_KEY", "LLM_EXTRA_HEADERS"),
    *("LLM_AWS_ACCESS_KEY_ID", "LLM_AWS_SECRET_ACCESS_KEY", "LLM_AWS_SESSION_TOKEN"),
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AWS_BEARER_TOKEN_BEDROCK", "VERTEXAI_CREDENTIALS"),
]


def load_settings(variables: Mapping[str, str], run: Run | None) -> Settings:
    """In a run, the secrets and the model may come from the platform."""
    if run is None:
        return load(variables, required=NEEDED_TO_ANSWER)
    wanted = [each.variable for each in DEFINITIONS.values() if each.secret]
    wanted += _MODEL_SECRETS if "LLM_MODEL" in variables else []
    wanted += load_without_secrets(variables).all_secret_names
    stored = run.environment(name for name in wanted if name not in variables)
    return load({**stored, **variables}, required=("SLACK_BOT_TOKEN",))


@dataclass
class Parts:
    """All that a tick is made of. Only `tick` sees this; the rest is given what it uses."""

    settings: Settings
    clock: Clock
    mask: Mask
    store: Store
    slack: Workspace
    backend: Backend
    model_variables: Callable[[], Mapping[str, str]]
    currency: Callable[[], Currency] = lambda: Currency.CURRENT

    def __post_init__(self) -> None:
        settings = self.settings
        self.problems = Problems(self.mask)
        self.shutdown = Shutdown()
        self.clicks_arrive = threading.Event()
        self.presence = Presence(settings.state_dir)
        self.ledger = Ledger(
            self.store, self.clock, settings.lease_seconds, self.presence, self.mask
        )
        self.names = ChannelNames(settings, self.slack.directory, self.ledger.records, saves=True)
        self.heartbeat = Heartbeat(settings.heartbeat_url, self.problems)
        # Nothing would start `listen` again, so it does not make way.
        self._files = FileWatch(settings) if settings.listen_seconds != math.inf else None

    @property
    def upkeep(self) -> Upkeep:
        return Upkeep(
            self.ledger, self.backend, self.presence, self.settings, self.clock, self.shutdown
        )

    def drivers(self, places: Places, began_at: float) -> Drivers:
        from slack_listener.turn.wiring import Drivers  # A tick that finds no work needs none.

        return Drivers(
            self.ledger, self.slack, self.backend, self.names.settings_for, self.model_variables,
            self.mask, self.clock, began_at, self.settings.reads_per_minute, places,
            self.clicks_arrive, self.shutdown, self.problems,
        )  # fmt: skip

    def make_way_if_replaced(self) -> None:
        """With a successor to carry a turn on, the step in hand may finish first."""
        currency = self.currency()
        if currency is Currency.REMOVED:
            self._make_way("undeployed", REMOVED_GRACE_SECONDS)
        elif currency is Currency.REPLACED or (self._files and self._files.has_changed()):
            self._make_way("its program or settings changed", REPLACED_GRACE_SECONDS)

    def close(self) -> None:
        for part in (self.backend, self.slack, self.store, self.presence):
            part.close()

    def _make_way(self, reason: str, grace_seconds: float) -> None:
        if not self.shutdown.has_begun:
            logs.info("making_way", reason=reason)
        self.shutdown.begin(grace_seconds)


def assemble(
    settings: Settings,
    variables: Mapping[str, str],
    run: Run | None = None,
    *,
    clock: Clock,
    verbose: bool = False,
) -> Parts:
    mask = Mask(settings.known_secrets)
    make_state_dir(settings.state_dir)
    verbose = verbose or run is not None or sys.stderr.isatty()
    logs.configure(
        settings.state_dir, as_json=settings.log_format == "json", mask=mask, verbose=verbose
    )

    @cache
    def model_variables() -> Mapping[str, str]:
        # The two are never mixed: the platform's key must not go to an address set here.
        if run is None or "LLM_MODEL" in settings.llm:
            return settings.llm
        found = run.model_environment()
        mask.learn(value for name, value in found.items() if is_secret(name))
        return found

    backend = open_backend(settings, run)
    store, slack = open_store(variables, settings.state_dir), Workspace(settings, clock)
    parts = Parts(settings, clock, mask, store, slack, backend, model_variables)
    if run:
        parts.currency = partial(run.currency, variables.get(DEPLOYMENT_VARIABLE, ""))
    return parts


def open_backend(settings: Settings, run: Run | None) -> Backend:
    if settings.backend == "embedded":
        return EmbeddedBackend(settings)
    from slack_listener.agent.server import ServerBackend  # It brings in `requests`.

    urls, key = settings.server_urls, settings.server_key
    # The runner's own server keeps the Slack token where the agent's commands can read it.
    isolation = Isolation.MISSING if settings.confinement and not urls else Isolation.DECLARED
    if not urls:
        if run is None:
            raise SetupError(
                "AGENT_BACKEND is `server`, but there is no server. Set AGENT_SERVER_URLS."
            )
        url, key = run.agent_server
        urls = (url,)
    return ServerBackend(urls, key, settings.file_limit_bytes, isolation)
