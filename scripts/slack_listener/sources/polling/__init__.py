"""Finding requests by reading Slack's history."""
