"""A channel's memory: short notes that outlast its threads, and never leave it."""
