"""Where claims, threads and leases are kept."""
