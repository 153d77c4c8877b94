"""Every source of requests. A new one is a file or folder beside this one, and a line here."""

from slack_listener.sources.polling.source import POLLING
from slack_listener.sources.runner_events import RUNNER_EVENTS
from slack_listener.sources.schedules import SCHEDULES
from slack_listener.sources.socket import SOCKET_MODE

SOURCES = (POLLING, RUNNER_EVENTS, SOCKET_MODE, SCHEDULES)
