"""The back end that runs turns on OpenHands agent-servers, over plain HTTP."""

from slack_listener.agent.server.backend import ServerBackend

__all__ = ["ServerBackend"]
