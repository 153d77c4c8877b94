"""One run of the listener."""
