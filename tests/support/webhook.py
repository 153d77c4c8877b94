"""Slack's side of the Events API."""

import json
import time

import requests
from slack_sdk.signature import SignatureVerifier

SIGNING_SECRET = "0123456789abcdef0123456789abcdef"


def send_signed(url, payload, secret=SIGNING_SECRET, retry=0):
    body, timestamp = json.dumps(payload), str(int(time.time()))
    signature = SignatureVerifier(secret).generate_signature(timestamp=timestamp, body=body)
    headers = {
        "Content-Type": "application/json",
        "X-Slack-Request-Timestamp": timestamp,
        "X-Slack-Signature": signature,
    } | ({"X-Slack-Retry-Num": str(retry)} if retry else {})
    return requests.post(url, body, headers=headers, timeout=30)


def event_callback(**event):
    return {"type": "event_callback", "api_app_id": "A1OURS", "event_id": "Ev1", "event": event}
