"""Pure rules and the values they work on: no network, disk or clock."""
