"""The agent process. Nothing else imports openhands-sdk."""
