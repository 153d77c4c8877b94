"""The back ends that run an agent conversation."""
