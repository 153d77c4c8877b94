"""Every tool that the tick serves. A new one is a file or folder beside this, and a line here."""

from slack_listener.tools.history.tool import HISTORY
from slack_listener.tools.memory import MEMORY
from slack_listener.tools.pull_request.tool import PULL_REQUEST
from slack_listener.tools.schedule import SCHEDULE

TOOLS = {each.spec.name: each for each in (HISTORY, PULL_REQUEST, SCHEDULE, MEMORY)}
