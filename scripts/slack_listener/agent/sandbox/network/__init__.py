"""The only way out of a sandbox: a proxy that obeys AGENT_NETWORK."""
