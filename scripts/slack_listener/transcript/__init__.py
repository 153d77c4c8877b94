"""What was asked and done in a thread, for a person to read."""
