"""Which channels a listener reads, and which settings each has."""
