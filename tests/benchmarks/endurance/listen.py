"""`slack-listener listen`, with a retention of so many seconds and pruning as often as it looks.

No setting brings retention under a day, and a run must see pruning at work. This file is run by
its path, so that the process holds nothing else of the tests.
"""

import sys

from slack_listener.cli.main import main
from slack_listener.settings import Settings
from slack_listener.tick import upkeep

if __name__ == "__main__":
    assert isinstance(Settings.retention_seconds, property) and upkeep.EVERY_SECONDS
    Settings.retention_seconds = float(sys.argv[1])
    Settings.catch_up_seconds = Settings.retention_seconds * 0.75  # A record always outlasts it.
    upkeep.EVERY_SECONDS = 30
    sys.exit(main(["listen"]))
