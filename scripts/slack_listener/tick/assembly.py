"""Putting a tick's parts together from its variables."""

import sys
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from slack_listener import logs
from slack_listener.agent.embedded.backend import EmbeddedBackend
from slack_listener.agent.interface import Backend, Isolation
from slack_listener.clock import Clock
from slack_listener.errors import SetupError
from slack_listener.redaction import Mask
from slack_listener.settings import (
    DEFINITIONS,
    NEEDED_TO_ANSWER,
    Settings,
    is_secret,
    load,
    load_without_secrets,
)
from slack_listener.slack.workspace import Workspace
from slack_listener.state.choice import make_state_dir, open_store
from slack_listener.threads.ledger import Ledger
from slack_listener.turn.services import Services

if TYPE_CHECKING:
    from slack_listener.runner.run import Run

_MODEL_SECRETS = [
    *("LLM_API_KEY", "LLM_EXTRA_HEADERS"),
    *("LLM_AWS_ACCESS_KEY_ID", "LLM_AWS_SECRET_ACCESS_KEY", "LLM_AWS_SESSION_TOKEN"),
]


def load_settings(variables: Mapping[str, str], run: "Run | None") -> Settings:
    """In a run, the secrets and the model may come from the platform."""
    if run is None:
        return load(variables, required=NEEDED_TO_ANSWER)
    wanted = [each.variable for each in DEFINITIONS.values() if each.secret]
    wanted += _MODEL_SECRETS if "LLM_MODEL" in variables else []
    wanted += load_without_secrets(variables).all_secret_names
    stored = run.environment(name for name in wanted if name not in variables)
    return load({**stored, **variables}, required=("SLACK_BOT_TOKEN",))


def assemble(
    settings: Settings,
    variables: Mapping[str, str],
    run: "Run | None" = None,
    *,
    verbose: bool = False,
) -> Services:
    clock, mask = Clock(), Mask(settings.known_secrets)
    make_state_dir(settings.state_dir)
    verbose = verbose or run is not None or sys.stderr.isatty()
    logs.configure(
        settings.state_dir, as_json=settings.log_format == "json", mask=mask, verbose=verbose
    )

    @cache
    def model_variables() -> Mapping[str, str]:
        # Never a mixture: the platform's key must not go to an address set here.
        if run is None or "LLM_MODEL" in settings.llm:
            return settings.llm
        found = run.model_environment()
        mask.learn(value for name, value in found.items() if is_secret(name))
        return found

    return Services(
        settings=settings,
        clock=clock,
        mask=mask,
        ledger=Ledger(open_store(variables, settings.state_dir), clock, settings.lease_seconds),
        slack=Workspace(settings, clock),
        backend=open_backend(settings, run),
        model_variables=model_variables,
    )


def open_backend(settings: Settings, run: "Run | None") -> Backend:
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
