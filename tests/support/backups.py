"""Copying a listener's state, and putting the copy back. No tick may be running."""

import shutil

from slack_listener.agent import folders


class Backup:
    """Of the store, and of the threads' folders."""

    def __init__(self, listener):
        self._store = listener.store
        self._records = self._read()
        self._threads, self._copy = listener.state_dir / "threads", listener.folder / "backup"
        self._threads.mkdir(parents=True, exist_ok=True)
        _replace(self._copy, self._threads)

    def restore(self, folders=True):
        """Only what differs is written, as each write to a KV store is a call."""
        current = self._read()
        for key in current.keys() - self._records.keys():
            self._store.delete(key)
        for key, value in self._records.items() - current.items():
            self._store.put(key, value)
        if folders:
            _replace(self._threads, self._copy)

    def _read(self):
        return {key: self._store.get(key) for key in self._store.keys("")}


def _replace(folder, source):
    folders.remove(folder)
    shutil.copytree(source, folder, symlinks=True)
