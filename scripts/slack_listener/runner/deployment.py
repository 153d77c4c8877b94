"""A listener's automations on the runner.

One automation does all the listening, in either mode, so that one KV store holds every claim.
In push mode a second one wakes it on a schedule.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from slack_listener.errors import SetupError
from slack_listener.runner import DEPLOYMENT_TAG
from slack_listener.runner.automations import Automation, Automations
from slack_listener.runner.platform import CloudPlatform, LocalPlatform
from slack_listener.runner.quota import Quota, read_quota

LISTENER_TAG = "slack-listener"
WAKER_TAG = "slack-listener-wake"
SOCKET_SOURCE = "slack"  # This is the runner's name for its Socket Mode source.
WAKER_TIMEOUT_SECONDS = 600  # This is enough for a first set-up.


@dataclass(frozen=True)
class Plan:
    schedule: str
    timeout_seconds: int
    model_profile: str | None
    event_trigger: dict[str, Any] | None  # It is None in poll mode.
    # This is a digest of the tarball, by which its runs know that they are current.
    deployment: str = ""

    def listener_fields(self) -> dict[str, Any]:
        script = "agent_event.py" if self.event_trigger else "agent_poll.py"
        return {
            "description": "Answers Slack requests. Managed by slack-listener deploy.",
            "tags": [LISTENER_TAG, DEPLOYMENT_TAG + self.deployment],
            "trigger": self.event_trigger or {"type": "cron", "schedule": self.schedule},
            # Without exec, the timeout would end the runner's shell and leave the tick running.
            "entrypoint": f"exec bash run.sh {script}",
            "timeout": self.timeout_seconds,
        } | ({"model": self.model_profile} if self.model_profile else {})

    def waker_fields(self, listener: Automation) -> dict[str, Any]:
        return {
            "description": f"Starts the poll behind {listener.name}'s events.",
            "tags": [WAKER_TAG],
            "trigger": {"type": "cron", "schedule": self.schedule},
            "entrypoint": f"exec bash run.sh wake {listener.id}",
            "timeout": min(self.timeout_seconds, WAKER_TIMEOUT_SECONDS),
        }


class Deployment:
    """What the runner has under one name, and the changes to it."""

    def __init__(self, variables: Mapping[str, str], name: str) -> None:
        self.name = name
        self._variables = variables
        self.url = variables.get("AUTOMATION_API_URL", "").strip().rstrip("/")
        self.key = variables.get("AUTOMATION_API_KEY") or variables.get("OPENHANDS_API_KEY", "")
        if not (self.url and self.key):
            raise SetupError(
                "Set AUTOMATION_API_URL to the runner's address, which ends in /api/automation,"
                " and AUTOMATION_API_KEY to its key."
            )
        self.api = Automations(self.url, self.key)
        automations = self.api.all()
        listeners = {each.name: each for each in automations if LISTENER_TAG in (each.tags or ())}
        wakers = {each.name: each for each in automations if WAKER_TAG in (each.tags or ())}
        self.listener = listeners.pop(name, None)
        self._waker = wakers.get(f"{name}-wake")
        self.other_listeners = [each.name for each in listeners.values() if each.state == "ACTIVE"]

    @property
    def is_pushed(self) -> bool:
        return self._waker is not None

    def missing_secrets(self, names: Iterable[str]) -> list[str]:
        platform: LocalPlatform | CloudPlatform
        if agent_server_url := self._variables.get("AGENT_SERVER_URL"):
            platform = LocalPlatform(agent_server_url, self._variables.get("SESSION_API_KEY", ""))
        else:
            platform = CloudPlatform(self._cloud_url, self.key)
        return sorted(set(names) - platform.secret_names())

    def quota(self) -> Quota | None:
        """None on a self-hosted runner."""
        is_self_hosted = self._variables.get("AGENT_SERVER_URL")
        return None if is_self_hosted else read_quota(self._cloud_url, self.key)

    def objections(self, plan: Plan) -> list[str]:
        """The runner's verdict on the schedule and the model, asked before anything changes."""
        fields = replace(plan, event_trigger=None).listener_fields()
        del fields["tags"]  # A draft has none.
        return self.api.objections(fields)

    def apply(self, plan: Plan, tarball: bytes) -> Automation:
        # Earlier uploads stay: a run that found its tarball gone would disable the automation.
        shared = {"tarball_path": self.api.upload(self.name, tarball), "state": "ACTIVE"}
        listener = self._save(self.listener, self.name, plan.listener_fields() | shared)
        if plan.event_trigger:
            self._save(self._waker, f"{self.name}-wake", plan.waker_fields(listener) | shared)
        elif self._waker:
            self.api.delete(self._waker)
        if not plan.event_trigger or plan.event_trigger["source"] == SOCKET_SOURCE:
            self.api.delete_webhook(self.name)
        return listener

    def register_webhook(self, signing_secret: str) -> str:
        """Return the webhook's address, which depends only on the name."""
        self.api.delete_webhook(self.name)  # The runner cannot change a webhook's secret.
        return self.api.create_slack_webhook(self.name, signing_secret).webhook_url

    def remove(self, *, keep_state: bool) -> list[str]:
        """Delete the automations, or only switch them off. Return their names."""
        automations = [each for each in (self._waker, self.listener) if each]
        for automation in automations:
            if keep_state:
                self.api.update(automation, {"state": "INACTIVE"})
            else:
                self.api.delete(automation)
        if automations and not keep_state:
            self.api.delete_webhook(self.name)
        return [automation.name for automation in automations]

    @property
    def _cloud_url(self) -> str:
        return self.url.removesuffix("/api/automation")

    def _save(self, existing: Automation | None, name: str, fields: dict[str, Any]) -> Automation:
        if existing:
            return self.api.update(existing, fields)
        return self.api.create({"name": name, **fields})
