"""The live progress message of a turn."""
