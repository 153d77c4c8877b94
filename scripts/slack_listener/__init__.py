"""An OpenHands agent in Slack, run from cron."""
