"""Copying a state folder into one file, and putting such a copy back, while ticks run."""
