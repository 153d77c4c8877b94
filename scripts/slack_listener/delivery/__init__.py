"""Getting what a thread is owed into Slack exactly once."""
