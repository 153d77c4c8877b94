"""A thread's repositories: mirrored, cloned, set up, described to the agent, and read back."""
