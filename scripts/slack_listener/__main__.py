import sys

from slack_listener.cli.main import main

sys.exit(main())
