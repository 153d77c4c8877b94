"""The runner's management API."""

import uuid
from http import HTTPStatus
from typing import Any

import msgspec

from slack_listener.json_api import JsonApi, with_retries

PAGE_ITEMS = 100


class Automation(msgspec.Struct):
    id: str
    name: str
    state: str
    tags: list[str] | None = None
    timeout: int | None = None


class Webhook(msgspec.Struct):
    id: str
    source: str
    webhook_url: str


class Capabilities(msgspec.Struct, rename="camel"):
    features: list[str]
    event_sources: list[str]
    max_automation_timeout_seconds: int


class Automations:
    """Calls that create something are made once: a repeat could create it twice."""

    def __init__(self, api_url: str, api_key: str) -> None:
        self._api = JsonApi(
            "The runner",
            f"{api_url.rstrip('/')}/v1",
            {"Authorization": f"Bearer {api_key}"},
            remedy="Check AUTOMATION_API_URL, which ends in /api/automation, and its key.",
        )

    def capabilities(self) -> Capabilities:
        return self._api.get("/capabilities", Capabilities)

    def all(self) -> list[Automation]:
        return msgspec.convert(self._listing("", "automations"), list[Automation])

    def get(self, automation_id: str) -> Automation:
        return self._api.get(f"/{automation_id}", Automation)

    def find(self, automation_id: str) -> Automation | None:
        response = self._api.send("GET", f"/{automation_id}")
        is_gone = response.status_code == HTTPStatus.NOT_FOUND
        return None if is_gone else self._api.decode(response, Automation)

    def objections(self, fields: dict[str, Any]) -> list[str]:
        """What the runner would hold against a new automation, its tarball aside."""
        unmade = {"name": "draft", "tarball_path": f"oh-internal://uploads/{uuid.UUID(int=0)}"}
        draft = {"endpoint": "/v1", "draft": unmade | fields}
        verdict = with_retries(lambda: self._api.call("POST", "/validate", dict, json=draft))
        return [f"{error['field']}: {error['message']}" for error in verdict["errors"]]

    def upload(self, name: str, tarball: bytes) -> str:
        headers = {"Content-Type": "application/gzip"}
        upload = self._api.call(
            "POST", "/uploads", dict, params={"name": name}, headers=headers, data=tarball
        )
        return str(upload["tarball_path"])

    def create(self, fields: dict[str, Any]) -> Automation:
        return self._api.call("POST", "", Automation, json=fields)

    def update(self, automation: Automation, fields: dict[str, Any]) -> Automation:
        return with_retries(
            lambda: self._api.call("PATCH", f"/{automation.id}", Automation, json=fields)
        )

    def delete(self, automation: Automation) -> None:
        self._api.check(self._api.send("DELETE", f"/{automation.id}"))

    def dispatch(self, automation: Automation) -> None:
        self._api.call("POST", f"/{automation.id}/dispatch", dict)

    def webhook(self, source: str) -> Webhook | None:
        webhooks = msgspec.convert(self._listing("/webhooks", "webhooks"), list[Webhook])
        return next((each for each in webhooks if each.source == source), None)

    def create_slack_webhook(self, source: str, signing_secret: str) -> Webhook:
        fields = {
            "name": source,
            "source": source,
            "webhook_secret": signing_secret,
            "event_key_expr": "event.type || type",
            "signature_header": "X-Slack-Signature",
            "signature_scheme": "slack_v0",
        }
        return self._api.call("POST", "/webhooks", Webhook, json=fields)

    def delete_webhook(self, source: str) -> None:
        if webhook := self.webhook(source):
            self._api.check(self._api.send("DELETE", f"/webhooks/{webhook.id}"))

    def _listing(self, path: str, field: str) -> list[object]:
        items: list[object] = []
        while True:
            query = {"limit": PAGE_ITEMS, "offset": len(items)}
            page = self._api.get(path, dict, params=query)[field]
            items += page
            if len(page) < PAGE_ITEMS:
                return items
