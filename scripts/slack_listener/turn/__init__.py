"""Advancing one thread, from its claims to its answers."""
