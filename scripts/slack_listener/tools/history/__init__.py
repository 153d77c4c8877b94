"""The `slack` tool, which reads Slack's history within strict bounds."""
