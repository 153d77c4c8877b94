"""Telling a file that is absent from one that cannot be reached."""

from pathlib import Path


def is_missing(path: Path) -> bool:
    """Any other obstacle is raised. `Path.exists` would take a closed folder for an empty one."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return True
    return False
