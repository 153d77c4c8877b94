"""An OpenHands agent in Slack, run from cron."""

__version__ = "0.2.0"
