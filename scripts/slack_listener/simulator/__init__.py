"""A Slack workspace and a language model on loopback, for the demo, tests and benchmarks.

Both speak the real protocols, so slack_sdk and openhands-sdk run against them unchanged. Slack's
behaviour follows its documentation and public field reports; where those leave doubt, the
simulator takes the less convenient reading.
"""

from .loopback import HttpResponse
from .model import ScriptedModel
from .script import Call, Prompt, Reply, steps
from .slack import SlackSimulator

__all__ = ["Call", "HttpResponse", "Prompt", "Reply", "ScriptedModel", "SlackSimulator", "steps"]
