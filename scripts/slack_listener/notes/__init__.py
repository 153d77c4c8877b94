"""What the agent is told of Slack: requests, their context and files, and later changes."""
