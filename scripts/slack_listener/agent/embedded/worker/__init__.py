"""The processes that load openhands-sdk. Nothing else imports it."""
