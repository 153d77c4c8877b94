"""Run one tick. This is what cron, or the runner's schedule, starts."""

import sys

from slack_listener.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
