"""The append-only record of who had what done."""
