"""What `status`, `explain` and `--dry-run` find out, as values that also print as JSON."""
