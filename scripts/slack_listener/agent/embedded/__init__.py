"""The default back end, which runs the agent on this machine."""
