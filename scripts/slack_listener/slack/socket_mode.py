"""Socket Mode: events at once, and the only way to receive a button's click."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from slack_listener import logs
from slack_listener.slack import payloads
from slack_listener.slack.client import Client
from slack_listener.slack.message import Message, Reacted
from slack_listener.slack.posting import BUTTONS


class Socket:
    """A handler that raises leaves its envelope unacknowledged, and Slack sends it again."""

    def __init__(
        self,
        client: Client,
        app_token: str,
        on_message: Callable[[Message], None],
        on_click: Callable[[Message, str], None],
        on_reaction: Callable[[Reacted], None],
        most_connections: int,
    ) -> None:
        """`most_connections` counts this one, and that of a tick which is handing over."""
        # It is asked through our client, so that a bad token is explained like any other.
        url = client.call("apps.connections.open", token="app_token")["url"]
        self._on_message = on_message
        self._on_click = on_click
        self._on_reaction = on_reaction
        self._socket = SocketModeClient(
            app_token=app_token,
            web_client=client.web,
            on_message_listeners=[partial(_watch_hello, most_connections)],
        )
        self._socket.socket_mode_request_listeners.append(self._receive)
        self._socket.wss_uri = url
        try:
            self._socket.connect()
        except BaseException:
            self.close()
            raise

    @property
    def is_connected(self) -> bool:
        return self._socket.is_connected()

    def close(self) -> None:
        self._socket.close()

    def _receive(self, socket: BaseSocketModeClient, envelope: SocketModeRequest) -> None:
        try:
            self._dispatch(envelope.payload)
        except Exception as error:  # Polling finds whatever this was.
            logs.warning("event_not_recorded", error=error)
        else:
            socket.send_socket_mode_response(SocketModeResponse(envelope.envelope_id))

    def _dispatch(self, payload: dict[str, Any]) -> None:
        message = payloads.latest_from_event(payload)
        reacted = payloads.reaction_from_event(payload)
        if message:
            self._on_message(message)
        elif reacted:
            self._on_reaction(reacted)
        elif payload.get("type") == "block_actions":
            for action in payload["actions"]:
                if action["action_id"] in BUTTONS:
                    self._on_click(_as_typed(payload, action), action["value"])


def _as_typed(payload: dict[str, Any], action: dict[str, Any]) -> Message:
    """A click as the command that it stands for, so that both pass the same checks."""
    container = payload["container"]
    return Message(
        channel=payload["channel"]["id"],
        ts=f"{float(action['action_ts']):.6f}",
        thread_ts=container.get("thread_ts") or payload["message"]["thread_ts"],
        text="!" + action["action_id"].replace("_", " "),
        user=payload["user"]["id"],
        team=payload["user"].get("team_id", ""),
    )


def _watch_hello(most_connections: int, frame: str) -> None:
    count = json.loads(frame).get("num_connections", 1) if '"hello"' in frame else 1
    if count > most_connections:
        logs.warning("socket_shared", connections=count, effect="some events wait for a poll")
