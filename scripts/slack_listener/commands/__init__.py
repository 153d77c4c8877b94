"""The `!` commands."""
