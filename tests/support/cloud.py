"""A stand-in for what a cloud run talks to. OpenHands Cloud itself cannot be run here.

The variables follow the runner's cloud back end and dispatcher, and the routes and their
credentials follow the SDK's cloud workspace.
"""

import json
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

API_KEY = "cloud-api-key-for-tests"
SESSION_KEY = "sandbox-session-key-for-tests"


@dataclass
class Cloud:
    secrets: dict = field(default_factory=dict)
    user: dict = field(default_factory=dict)
    timeout: int = 600
    callbacks: list = field(default_factory=list)
    faults: list = field(default_factory=list)  # answers to give before behaving

    def environment(self, url):
        return {
            "OPENHANDS_API_KEY": API_KEY,
            "OPENHANDS_CLOUD_API_URL": url,
            "SANDBOX_ID": "sandbox-1",
            "SESSION_API_KEY": SESSION_KEY,
            "AUTOMATION_ID": "automation-1",
            "AUTOMATION_RUN_ID": "run-1",
            "AUTOMATION_API_URL": f"{url}/api/automation",
            "AUTOMATION_CALLBACK_URL": f"{url}/api/automation/v1/runs/run-1/complete",
            "AUTOMATION_EVENT_PAYLOAD": json.dumps({"trigger": "cron"}),
        }

    def respond(self, call):
        if self.faults:
            return self.faults.pop(0)
        address = urlsplit(call.path)
        query = parse_qs(address.query)
        is_user = call.headers["Authorization"] == f"Bearer {API_KEY}"
        is_sandbox = call.headers["X-Session-API-Key"] == SESSION_KEY
        match address.path.split("/")[2:]:
            case ["v1", "sandboxes", "sandbox-1", "settings", "secrets", name] if is_sandbox:
                return (200, self.secrets[name].encode()) if name in self.secrets else (404, {})
            case ["v1", "users", "me"] if is_user and is_sandbox and "expose_secrets" in query:
                return 200, self.user
            case ["v1", "secrets", "search"] if is_user:
                return 200, self._secret_page(query.get("page_id", [""])[0])
            case ["automation", "v1", "automation-1"] if is_user:
                fields = {"id": "automation-1", "name": "a", "state": "ACTIVE", "tarball_path": ""}
                return 200, fields | {"timeout": self.timeout}
            case ["automation", "v1", "runs", "run-1", "complete"] if is_user:
                self.callbacks.append(json.loads(call.body))
                return (200, {}) if len(self.callbacks) == 1 else (409, {})
        return 401, {"detail": "Unauthorized"}

    def _secret_page(self, first):
        names = [name for name in sorted(self.secrets) if name >= first]
        items = [{"name": name} for name in names[:2]]
        return {"items": items, "next_page_id": names[2] if names[2:] else None}
