"""Slack, a language model and GitHub on loopback, for the demo, tests and benchmarks.

They speak the real protocols, so slack_sdk, openhands-sdk and git run against them unchanged.
Slack's behaviour follows its documentation and public field reports; where those leave doubt, the
simulator takes the less convenient reading.
"""

from .github import GitHubSimulator
from .loopback import HttpResponse
from .model import ScriptedModel
from .script import Call, Prompt, Reply, steps
from .slack import SlackSimulator

__all__ = [
    "Call",
    "GitHubSimulator",
    "HttpResponse",
    "Prompt",
    "Reply",
    "ScriptedModel",
    "SlackSimulator",
    "steps",
]
