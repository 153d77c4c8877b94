"""Where secrets and model settings are kept: an agent-server, or OpenHands Cloud."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from slack_listener.errors import SetupError
from slack_listener.json_api import JsonApi, with_retries
from slack_listener.settings.model import PREFIX, READERS

# These describe how the platform runs its own conversations, not the model.
_PLATFORM_FIELDS = (
    *("usage_id", "stream", "provider_connection_id"),
    *("log_completions", "log_completions_to_file", "log_completions_folder"),
)
# Nobody chose these defaults, and with them a hung model would be reported after 27 minutes.
_SLOW_DEFAULTS = (("timeout", 300), ("num_retries", 5))


class LocalPlatform:
    def __init__(self, url: str, session_key: str) -> None:
        self._service = JsonApi(
            "The agent-server",
            url,
            {"X-Session-API-Key": session_key, "X-Expose-Secrets": "plaintext"},
            remedy="Check AGENT_SERVER_URL and SESSION_API_KEY.",
        )

    def secret(self, name: str) -> str | None:
        return _find_text(self._service, f"/api/settings/secrets/{quote(name)}")

    def secret_names(self) -> set[str]:
        listing = self._service.get("/api/settings/secrets", dict)
        return {secret["name"] for secret in listing["secrets"]}

    def model(self, profile: str | None) -> Mapping[str, Any]:
        if not profile:
            settings = self._service.get("/api/settings", dict)
            profile = settings.get("active_profile")
            if not profile:
                return settings["agent_settings"].get("llm") or {}
        found = _find_text(self._service, f"/api/profiles/{quote(profile, safe='')}")
        return _profile(profile, found and json.loads(found)["config"])


class CloudPlatform:
    """Reading a secret's value or the model's key also takes a sandbox's id and session key."""

    def __init__(self, url: str, api_key: str, sandbox_id: str = "", session_key: str = "") -> None:
        self._sandbox_id = sandbox_id
        self._bearer = {"Authorization": f"Bearer {api_key}"}
        self._service = JsonApi(
            "OpenHands Cloud",
            f"{url.rstrip('/')}/api/v1",
            {"X-Session-API-Key": session_key} if session_key else {},
            remedy="Check the API key. For a self-hosted runner, set AGENT_SERVER_URL.",
        )

    def secret(self, name: str) -> str | None:
        path = f"/sandboxes/{self._sandbox_id}/settings/secrets/{quote(name)}"
        return _find_text(self._service, path)

    def secret_names(self) -> set[str]:
        names: set[str] = set()
        query: dict[str, str] = {}
        while True:
            page = self._service.get("/secrets/search", dict, params=query, headers=self._bearer)
            names.update(secret["name"] for secret in page["items"])
            if not page.get("next_page_id"):
                return names
            query = {"page_id": page["next_page_id"]}

    def model(self, profile: str | None) -> Mapping[str, Any]:
        query = {"expose_secrets": "true"}
        user = self._service.get("/users/me", dict, params=query, headers=self._bearer)
        if not profile:
            return {name: user.get(f"llm_{name}") for name in ("model", "api_key", "base_url")}
        profiles = (user.get("llm_profiles") or {}).get("profiles") or {}
        return _profile(profile, profiles.get(profile))


def model_variables(model: Mapping[str, Any]) -> dict[str, str]:
    """Model settings as LLM_* variables. A platform may have fields that our SDK does not."""
    variables = {
        PREFIX + name.upper(): value if isinstance(value, str) else json.dumps(value)
        for name, value in model.items()
        if value not in (None, "", {}, [])
        and name not in _PLATFORM_FIELDS
        and (name, value) not in _SLOW_DEFAULTS
    }
    return {name: value for name, value in variables.items() if name in READERS}


def _profile(name: str, found: object) -> Mapping[str, Any]:
    if not isinstance(found, dict):
        raise SetupError(f"The platform has no model profile {name!r}. Deploy with --model NAME.")
    return found


def _find_text(service: JsonApi, path: str) -> str | None:
    def attempt() -> str | None:
        response = service.send("GET", path)
        if response.status_code == HTTPStatus.NOT_FOUND:
            return None
        return service.check(response).content.decode()

    return with_retries(attempt)
