"""The simulated Slack as a test sees it: people acting, what the app did, and faults."""

import time
from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self
from uuid import uuid4

from .certificate import Certificate
from .channel import ts_at
from .faults import Fault, Rule
from .gateway import Gateway
from .loopback import Hook, HttpRequest, HttpResponse, Json, LoopbackServer
from .markup import typed_blocks
from .methods import streaming
from .records import ApiCall
from .workspace import Workspace

HANDSHAKE_ROUND_TRIPS = 2  # TCP takes one, and TLS 1.3 another.


class SlackSimulator(Workspace):
    """Serves Slack's Web API at `url` while used as a context manager.

    `Workspace` has the set-up methods and the attributes that change how Slack behaves. With `tls`,
    clients must trust `ca_file`, and each new connection pays the latency of its handshake.
    """

    def __init__(
        self, latency_seconds: float = 0.0, rate_limits: bool = False, tls: bool = False
    ) -> None:
        self._certificate = Certificate() if tls else None
        context = self._certificate.context if self._certificate else None
        self.ca_file = str(self._certificate.path) if self._certificate else ""
        self.connections_opened = 0
        self._server = LoopbackServer(self._respond, self.now, context, self._connected)
        super().__init__(self._server.origin)
        self.url = f"{self.origin}/api/"
        self.latency_seconds = latency_seconds
        self.rate_limits = rate_limits
        self.calls: list[ApiCall] = []
        self.hooks: list[Hook] = []
        self.envelopes = self.sockets.envelopes
        self.acknowledged = self.sockets.acknowledged
        self._gateway = Gateway(self)

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()
        self.sockets.stop()
        if self._certificate:
            self._certificate.remove()

    def _connected(self) -> None:
        with self.lock:
            self.connections_opened += 1
        if self._certificate:
            time.sleep(HANDSHAKE_ROUND_TRIPS * self.latency_seconds)

    def _respond(self, request: HttpRequest) -> HttpResponse | None:
        return self._gateway.respond(request, self.hooks, self.calls)

    # People acting

    def say(
        self,
        channel: str,
        user: str | None,
        text: str,
        *,
        thread_ts: str | None = None,
        age_seconds: float = 0,
        **fields: Any,
    ) -> str:
        """Post `text`, in Slack's wire form, as `user` or (for None) as a classic bot."""
        with self.lock:
            conversation = self.channels[channel]
            root = conversation.root_of(thread_ts)
            if thread_ts and not root:
                raise LookupError(f"{channel} has no message {thread_ts} to reply to")
            message = self._written_by(user, text) | deepcopy(fields)
            if "files" in fields:
                message.setdefault("subtype", "file_share")
            message = {name: value for name, value in message.items() if value is not None}
            return self.add_message(conversation, message, root, age_seconds)

    def open_assistant_thread(self, dm: str) -> str:
        """Start a chat in the app's assistant pane. What the person says are replies to this."""
        with self.lock:
            root = {"subtype": "assistant_app_thread", "user": self.bot_user_id}
            root["text"] = "New Assistant Thread"
            return self.add_message(self.channels[dm], root, None)

    def edit(self, channel: str, ts: str, text: str, **others: Any) -> None:
        """Change a message's text, and any other fields, such as an alert's attachments."""
        with self.lock:
            conversation = self.channels[channel]
            typed = "client_msg_id" in conversation.messages[ts]
            fields = {"text": text} | ({"blocks": typed_blocks(text)} if typed else {})
            self.edit_message(conversation, ts, fields | others)

    def delete(self, channel: str, ts: str) -> None:
        with self.lock:
            self.remove_message(self.channels[channel], ts)

    def react(self, channel: str, ts: str, user: str, name: str) -> None:
        with self.lock:
            self.set_reaction(self.channels[channel], ts, user, name, on=True)

    def unreact(self, channel: str, ts: str, user: str, name: str) -> None:
        with self.lock:
            self.set_reaction(self.channels[channel], ts, user, name, on=False)

    def click(self, channel: str, ts: str, user: str, action_id: str) -> str | None:
        """Press a button that the message has or once had. Returns the envelope id, if sent."""
        with self.lock:
            button = self.buttons[channel, ts].get(action_id)
            if button is None:
                raise LookupError(f"Message {ts} never had a button {action_id!r}")
            message = self.message(channel, ts)
            container = {"type": "message", "message_ts": ts, "channel_id": channel}
            if "thread_ts" in message:
                container["thread_ts"] = message["thread_ts"]
            payload = {
                "type": "block_actions",
                "api_app_id": self.app_id,
                "team": {"id": self.team_id},
                "user": {name: self.users[user][name] for name in ("id", "name", "team_id")},
                "channel": {"id": channel, "name": self.channels[channel].name},
                "container": container,
                "message": message,
                "response_url": f"{self.origin}/actions/{uuid4()}",
                "actions": [button | {"action_ts": ts_at(self.now())}],
            }
            return None if self.drop_events else self.sockets.send("interactive", payload)

    def stop_stream(self, channel: str, ts: str) -> None:
        """Press the stop button on an open stream."""
        with self.lock:
            streaming.close(self, self.streams[channel, ts])
            self.stopped_by_user.add((channel, ts))

    def _written_by(self, user: str | None, text: str) -> Json:
        if user is None:
            return {"subtype": "bot_message", "bot_id": "B0CLASSIC", "text": text}
        author = self.users[user]
        message = {"user": user, "text": text, "team": author["team_id"]}
        if author["team_id"] != self.team_id:
            message["user_team"] = author["team_id"]
        if author["is_bot"]:
            app_id = self.app_id if user == self.bot_user_id else f"A{user[1:]}"
            return message | {"bot_id": author["profile"]["bot_id"], "app_id": app_id}
        blocks = typed_blocks(text) if text else None
        return message | {"client_msg_id": str(uuid4()), "blocks": blocks}

    # Looking. These show the truth: no lag, paging or fault applies.

    def message(self, channel: str, ts: str) -> Json:
        with self.lock:
            streaming.expire(self)
            return deepcopy(self.channels[channel].view(ts))

    def thread(self, channel: str, ts: str) -> list[Json]:
        """The parent, then its replies. Empty once the parent is wholly gone."""
        with self.lock:
            conversation = self.channels[channel]
            if ts not in conversation.messages:
                return []
            return [self.message(channel, each) for each in [ts, *conversation.replies.get(ts, ())]]

    def history(self, channel: str) -> list[Json]:
        """The channel-level messages, oldest first."""
        with self.lock:
            return [self.message(channel, ts) for ts in self.channels[channel].timeline]

    def reactions(self, channel: str, ts: str) -> set[str]:
        return {reaction["name"] for reaction in self.message(channel, ts).get("reactions", ())}

    def open_streams(self) -> list[tuple[str, str]]:
        """The channel and ts of each stream that is neither stopped nor expired."""
        with self.lock:
            streaming.expire(self)
            return list(self.streams)

    def event_payload(self, channel: str, ts: str, type: str = "message") -> Json:
        """The body that the Events API would deliver for a message."""
        event = self.message(channel, ts) | {"type": type}
        return self.event_callback(self.channels[channel], event)

    @property
    def socket_count(self) -> int:
        return self.sockets.count

    def wait_until[T](self, predicate: Callable[[], T | None], timeout_seconds: float = 120) -> T:
        deadline = time.monotonic() + timeout_seconds
        while not (value := predicate()):
            if time.monotonic() > deadline:
                last = [(call.method, call.error or "ok") for call in self.calls[-8:]]
                raise TimeoutError(f"Still false after {timeout_seconds} s. Last calls: {last}")
            time.sleep(0.01)
        return value

    # Faults

    def fail(
        self,
        method: str,
        fault: str | HttpResponse,
        *,
        times: int | None = 1,
        when: Callable[[Json], object] | None = None,
        retry_after_seconds: int = 1,
    ) -> None:
        """Make the next `times` calls (None: all) of `method` ("*": any) fail if `when(args)`.

        `fault` is a response to send as it is, a Slack error code, or one of these:

            429         rate limited, with Retry-After
            503         an HTML error page
            drop        the connection closes and nothing is done
            drop_after  the work is done, then the connection closes
            500_after   the work is done, then `internal_error`
        """
        with self.lock:
            if isinstance(fault, HttpResponse):
                planned = Fault("response", response=fault)
            else:
                planned = Fault(fault, retry_after_seconds)
            self._gateway.faults.rules.append(Rule(method, planned, times, when))

    def heal(self) -> None:
        with self.lock:
            self._gateway.faults.rules.clear()

    def close_connections(self) -> None:
        """Hang up on every HTTP connection, as Slack does on idle ones."""
        self._server.close_connections()

    def disconnect_sockets(self, reason: str | None = None) -> None:
        """Close every socket, after a `disconnect` frame if `reason` is given."""
        self.sockets.disconnect(reason)
