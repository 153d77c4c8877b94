"""One run of an automation, local or cloud, as the process inside it sees it."""

import json
import time
from collections.abc import Iterable, Mapping
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any

from slack_listener import background, logs
from slack_listener.errors import SetupError, Unavailable
from slack_listener.json_api import JsonApi, with_retries
from slack_listener.runner import DEPLOYMENT_TAG, Currency
from slack_listener.runner.automations import Automations
from slack_listener.runner.platform import CloudPlatform, LocalPlatform, model_variables

DEFAULT_TIMEOUT_SECONDS = 600
CLOUD_AGENT_SERVER_PORT = "60000"


class Run:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = dict(environ)
        self._created_at = time.time()
        self._completed = False
        self.is_cloud = not environ.get("AGENT_SERVER_URL")
        self._key = environ.get(
            "OPENHANDS_API_KEY" if self.is_cloud else "AUTOMATION_CALLBACK_API_KEY", ""
        )

    @property
    def agent_server(self) -> tuple[str, str]:
        """The address and session key of the agent-server that executes this run."""
        port = self._environ.get("AGENT_SERVER_PORT", CLOUD_AGENT_SERVER_PORT)
        url = self._environ.get("AGENT_SERVER_URL") or f"http://localhost:{port}"
        return url, self._environ.get("SESSION_API_KEY", "")

    @cached_property
    def automations(self) -> Automations:
        return Automations(self._variable("AUTOMATION_API_URL"), self._key)

    @cached_property
    def deadline(self) -> float:
        """The `time.time()` at which the runner kills this process."""
        try:
            timeout_seconds = self.automations.get(self._variable("AUTOMATION_ID")).timeout
        except SetupError, Unavailable:
            timeout_seconds = None  # If the real one is shorter, SIGTERM ends the run in order.
        timeout_seconds = timeout_seconds or DEFAULT_TIMEOUT_SECONDS
        # The timeout began when the tarball was unpacked here, before set-up.
        unpacked = Path("setup.sh")
        if unpacked.exists() and self._created_at - unpacked.stat().st_ctime < timeout_seconds:
            return unpacked.stat().st_ctime + timeout_seconds
        return self._created_at + timeout_seconds

    def currency(self, deployment: str) -> Currency:
        """`deployment` is the one that this run's tarball came from, if `deploy` made it."""
        try:
            automation = self.automations.find(self._variable("AUTOMATION_ID"))
        except SetupError, Unavailable:
            return Currency.CURRENT  # It is asked again in a few seconds.
        # One that `deploy` did not make may be kept switched off, and started by hand.
        is_switched_off = automation and deployment and automation.state != "ACTIVE"
        if automation is None or is_switched_off:
            return Currency.REMOVED
        deployed = [each for each in automation.tags or () if each.startswith(DEPLOYMENT_TAG)]
        is_current = deployed in ([], [DEPLOYMENT_TAG + deployment])
        return Currency.CURRENT if is_current else Currency.REPLACED

    def environment(self, secret_names: Iterable[str]) -> dict[str, str]:
        """The platform's secrets of these names. Those that it lacks are left out."""
        names = list(secret_names)
        values = background.map_all("secret", self._platform.secret, names)
        return {name: value for name, value in zip(names, values, strict=True) if value}

    def model_environment(self) -> dict[str, str]:
        """The automation's model profile, or else the platform's model, as LLM_* variables."""
        return model_variables(self._platform.model(self._environ.get("AUTOMATION_MODEL")))

    def events(self) -> list[dict[str, Any]]:
        """The Slack `event_callback` bodies that started this run. A scheduled run has none."""
        try:
            payload = json.loads(self._environ.get("AUTOMATION_EVENT_PAYLOAD") or "{}")
        except ValueError as error:
            raise SetupError(f"AUTOMATION_EVENT_PAYLOAD is not JSON: {error}.") from error
        match payload:
            case {"event": {"payload": {"type": "event_callback", "event": dict()} as body}}:
                return [body]
        return []

    def complete(self, error: str | None = None) -> None:
        """Report the outcome, once. Do it last: in the cloud it deletes the sandbox.

        `error` is shown in the run history, so mask it first. It goes as plain text because
        three classified errors in a row would disable the automation.
        """
        if self._completed:
            return
        self._completed = True
        outcome = {"status": "COMPLETED"} if error is None else {"status": "FAILED", "error": error}
        callback = JsonApi(
            "The runner",
            self._environ["AUTOMATION_CALLBACK_URL"],
            {"Authorization": f"Bearer {self._key}"},
            remedy="Its watchdog will end this run.",
        )

        def attempt() -> None:
            response = callback.send("POST", "", json=outcome)
            has_ended_already = response.status_code == HTTPStatus.CONFLICT
            if not has_ended_already:
                callback.check(response)

        try:
            with_retries(attempt)
        except (SetupError, Unavailable) as fault:
            # The work is done, and the watchdog goes by our exit code.
            logs.warning("callback_failed", cause=fault)

    @cached_property
    def _platform(self) -> LocalPlatform | CloudPlatform:
        url, session_key = self.agent_server
        if not self.is_cloud:
            return LocalPlatform(url, session_key)
        cloud_url = self._variable("OPENHANDS_CLOUD_API_URL")
        return CloudPlatform(cloud_url, self._key, self._variable("SANDBOX_ID"), session_key)

    def _variable(self, name: str) -> str:
        value = self._environ.get(name)
        if not value:
            raise SetupError(f"{name} is not set, although the runner sets it in every run.")
        return value
