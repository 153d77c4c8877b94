"""Noticing that a tick is out of date, so that it makes way for one that is not."""

from contextlib import suppress
from pathlib import Path

import slack_listener
from slack_listener.settings import Settings


class FileWatch:
    """It watches the settings files, and the program's own, which an upgrade replaces."""

    def __init__(self, settings: Settings) -> None:
        self._settings_files = [each for each in (settings.env_file, settings.config_file) if each]
        self._program_files = list(Path(slack_listener.__file__).parent.rglob("*.py"))
        self._at_start = self._stamps()

    def has_changed(self) -> bool:
        return self._stamps() != self._at_start

    def _stamps(self) -> dict[Path, int]:
        stamps = {}
        for file in (*self._settings_files, *self._program_files):
            with suppress(OSError):
                stamps[file] = file.stat().st_mtime_ns
        return stamps
