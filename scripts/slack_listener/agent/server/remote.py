"""The calls on one conversation.

Nothing that changes it is repeated here. After a fault, its events show whether the call arrived.
"""

from collections.abc import Iterator
from http import HTTPStatus

from msgspec import Struct

from slack_listener.agent.answers import encodable
from slack_listener.agent.entries import Entry
from slack_listener.agent.events import Usage
from slack_listener.agent.interface import Note, Policy
from slack_listener.agent.server import definitions
from slack_listener.agent.server.api import Page, Server
from slack_listener.agent.server.definitions import Json
from slack_listener.agent.server.progress import label
from slack_listener.json_api import with_retries

_BUSY = (HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)

# The server's own interrupt does not reach a command. SIGINT also makes the shell drop the rest
# of the line. The shell itself, a child of the server as this script is, must live on.
_END_COMMANDS = """
for signal in INT INT KILL; do
    for file in $(grep -lsF "$mark" /proc/[0-9]*/environ); do
        folder=${file%/environ}
        grep -qs "^PPid:.$PPID$" "$folder/status" || kill -s $signal "${folder#/proc/}"
    done
    [ $signal = KILL ] || sleep 0.25
done
"""
_END_SECONDS = 5


class _Tokens(Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cache_read_tokens: int = 0


class _Metrics(Struct):
    accumulated_cost: float = 0.0
    accumulated_token_usage: _Tokens | None = None
    token_usages: list[_Tokens] = []

    @property
    def usage(self) -> Usage:
        used = self.accumulated_token_usage or _Tokens()
        tokens = used.prompt_tokens + used.completion_tokens
        return Usage(self.accumulated_cost, tokens, used.prompt_tokens, used.cache_read_tokens)


class _Stats(Struct):
    usage_to_metrics: dict[str, _Metrics] = {}


class _Agent(Struct):
    mcp_config: dict[str, Json] = {}


class _Summary(Struct):
    stats: _Stats
    agent: _Agent


class Remote:
    def __init__(self, server: Server, conversation_id: str) -> None:
        self._server = server
        self._id = conversation_id
        self._path = f"/api/conversations/{conversation_id}"

    def exists(self) -> bool:
        def attempt() -> bool:
            response = self._server.send("GET", self._path)
            return response.status_code != HTTPStatus.NOT_FOUND and self._server.check(response).ok

        return with_retries(attempt)

    def delete(self) -> None:
        if self.exists():
            self._server.check(self._server.send("DELETE", self._path))

    def entries_after(self, entry_id: str) -> Iterator[Entry]:
        page_id: str | None = entry_id
        while page_id is not None:
            page = self._search(page_id=page_id)
            yield from (each for each in page.items if each.id != entry_id)
            page_id = page.next_page_id

    def has_restarted_since(self, entry_id: str) -> bool:
        since = self._server.started_at().isoformat()
        found = self._search(page_id=entry_id, timestamp__gte=since, limit="1").items
        return not found or found[0].id != entry_id

    def mcp_servers(self) -> list[str]:
        return list(self._server.get(self._path, _Summary).agent.mcp_config)

    def spent(self) -> Usage:
        by_model = self._server.get(self._path, _Summary).stats.usage_to_metrics
        return sum((each.usage for each in by_model.values()), Usage())

    def last_reply_tokens(self) -> int:
        by_model = self._server.get(self._path, _Summary).stats.usage_to_metrics
        calls = by_model.get("agent", _Metrics()).token_usages
        return calls[-1].completion_tokens if calls else 0

    def create(self, definition: Json) -> bool:
        """Returns False if the server has no room just now."""
        return self._post_unless_busy("/api/conversations", definition)

    def run(self) -> bool:
        """This executes whatever is pending. It returns False if the server has no room now."""
        return self._post_unless_busy(f"{self._path}/run", None)

    def equip(self, policy: Policy, secrets: dict[str, str]) -> None:
        self._post("security_analyzer", security_analyzer=definitions.analyzer(policy))
        self._post("secrets", secrets=secrets)

    def set_model(self, variables: dict[str, str]) -> None:
        """Call this only after a message or a run: a model that is set earlier goes unmetered."""
        self._post("switch_llm", llm=definitions.llm(variables))

    def set_policy(self, policy: str) -> None:
        """Returns only once no tool is running."""
        self._post("confirmation_policy", policy=definitions.POLICIES[policy])

    def send(self, note: Note) -> None:
        content: list[Json] = [{"type": "text", "text": encodable(note.text)}]
        if note.images:
            content.append({"type": "image", "image_urls": note.images})
        content.append({"type": "text", "text": label(note.request)})
        self._post("events", role="user", content=content, run=False)

    def decline(self, reason: str) -> None:
        self._post("events/respond_to_confirmation", accept=False, reason=encodable(reason))

    def rebuild_view(self, head_id: str) -> None:
        """Reloading drops an unanswered call from the model's view, and this brings it back."""
        self._post("navigate", event_id=head_id)

    def interrupt(self) -> None:
        self._post("interrupt")

    def end_work(self, *, has_conversation: bool) -> None:
        mark = f"{definitions.OWNER_VARIABLE}={self._id}"
        command = self._server.start_shell(_END_COMMANDS, _END_SECONDS, mark=mark)
        if has_conversation:
            self.interrupt()
        self._server.wait_for_shell(command, _END_SECONDS)

    def _search(self, **query: str) -> Page[Entry]:
        return self._server.get(f"{self._path}/events/search", Page[Entry], params=query)

    def _post(self, verb: str, **body: object) -> None:
        self._server.call("POST", f"{self._path}/{verb}", object, json=body)

    def _post_unless_busy(self, path: str, body: Json | None) -> bool:
        response = self._server.send("POST", path, json=body)
        return response.status_code not in _BUSY and self._server.check(response).ok
