import json
import threading
from queue import SimpleQueue

import pytest
from slack_sdk.socket_mode import SocketModeClient
from websockets.sync.client import connect


@pytest.fixture
def dial(slack, client):
    return lambda: connect(
        client.apps_connections_open(app_token=slack.app_token)["url"], proxy=None
    )


def receive(socket):
    return json.loads(socket.recv(timeout=5))


def test_real_client_receives_and_acknowledges_events_and_clicks(slack, client, channel, requester):
    received = SimpleQueue()

    def listener(socket, request):
        socket.send_socket_mode_response({"envelope_id": request.envelope_id})
        received.put(request.payload)

    socket = SocketModeClient(slack.app_token, web_client=client, concurrency=1)
    socket.proxy = None
    socket.socket_mode_request_listeners.append(listener)
    socket.connect()
    try:
        slack.wait_until(lambda: slack.socket_count)
        root = slack.say(channel, requester, f"<@{slack.bot_user_id}> hi")
        blocks = [
            {"type": "actions", "elements": [{"type": "button", "action_id": "yes", "value": "7"}]}
        ]
        ts = client.chat_postMessage(channel=channel, thread_ts=root, text="?", blocks=blocks)["ts"]
        client.chat_update(channel=channel, ts=ts, text="decided")
        slack.react(channel, ts, requester, "x")
        slack.click(channel, ts, requester, "yes")
        *callbacks, click = [received.get(timeout=5) for _ in range(6)]
        slack.wait_until(lambda: len(slack.acknowledged) == 6)
    finally:
        # The client takes seconds to join its own threads.
        threading.Thread(target=socket.close).start()
    kinds = [each["event"].get("subtype", each["event"]["type"]) for each in callbacks]
    assert kinds == ["message", "app_mention", "message", "message_changed", "reaction_added"]
    assert callbacks[0]["event"]["channel_type"] == "channel"
    assert (click["container"]["message_ts"], click["actions"][0]["value"]) == (ts, "7")


def test_each_event_reaches_one_connection(slack, channel, requester, dial):
    with dial() as first:
        assert receive(first)["num_connections"] == 1
        with dial() as second:
            assert receive(second)["num_connections"] == 2
            for text, dropped in [("lost", True), ("a", False), ("b", False)]:
                slack.drop_events = dropped
                slack.say(channel, requester, text)
            texts = {receive(socket)["payload"]["event"]["text"] for socket in (first, second)}
            assert texts == {"a", "b"}
            slack.disconnect_sockets("refresh_requested")
            assert receive(first) == {"type": "disconnect", "reason": "refresh_requested"}
            assert slack.socket_count == 0
