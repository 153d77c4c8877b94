"""Run one tick for the Slack event in the runner's AUTOMATION_EVENT_PAYLOAD."""

import sys

from slack_listener.tick.main import main

if __name__ == "__main__":
    sys.exit(main())
