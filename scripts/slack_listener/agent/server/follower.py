"""Keeping up with a conversation on its server: what has happened, and whether it is running."""

import math
import time

from slack_listener.agent import pending
from slack_listener.agent.events import Event, Started
from slack_listener.agent.interface import Verdict
from slack_listener.agent.server.progress import Progress
from slack_listener.agent.server.remote import Remote
from slack_listener.agent.server.reports import Reports
from slack_listener.errors import Unavailable

LOOK_SECONDS = 0.1
SLOWEST_LOOK_SECONDS = 0.5  # Looks are this far apart after 25 s without news.
RESTART_LOOK_SECONDS = 3
START_SECONDS = 120  # This includes starting the MCP servers.


class Follower:
    def __init__(
        self, remote: Remote, progress: Progress, reports: Reports, verdict: Verdict | None
    ) -> None:
        self.was_cut_off = False  # The server restarted during a run.
        self._remote = remote
        self._progress = progress
        self._reports = reports
        self._verdict = verdict
        self._run_asked_at_change: int | None = None
        self._news_at = time.monotonic()
        self._restart_looked_at = -math.inf

    @property
    def has_started_run(self) -> bool:
        return self._run_asked_at_change is not None

    @property
    def look_seconds(self) -> float:
        quiet_seconds = time.monotonic() - self._news_at
        return min(max(LOOK_SECONDS, quiet_seconds / 50), SLOWEST_LOOK_SECONDS)

    def read(self) -> bool:
        """Report what has happened, and say whether anything has."""
        progress = self._progress
        head_id, changes = progress.head_id, progress.changes
        tell = self._reports.tell if head_id else self._reports.tell_of_past
        for event in self._new_events():
            tell(event)
        if (head_id, changes) == (progress.head_id, progress.changes):
            return False
        self.was_cut_off &= changes == progress.changes
        self._news_at = time.monotonic()
        self._reports.tell_spending(self._remote.spent())
        return True

    def is_running(self) -> bool:
        progress, now = self._progress, time.monotonic()
        if self._run_asked_at_change == progress.changes:
            if now - self._news_at > START_SECONDS:
                raise Unavailable("the server did not begin the run that it accepted")
            return True
        if self.was_cut_off or progress.status != "running":
            return False
        # A server that dies in an approved action leaves its events saying `running` for ever.
        if now - self._restart_looked_at > RESTART_LOOK_SECONDS:
            self._restart_looked_at = now
            self.was_cut_off = self._remote.has_restarted_since(progress.status_id)
        return not self.was_cut_off

    def start_run(self) -> None:
        """If the server has no room, this waits a moment and leaves the conversation at rest."""
        if self._remote.run():
            self._run_asked_at_change, self.was_cut_off = self._progress.changes, False
            self._news_at = time.monotonic()
        else:
            time.sleep(LOOK_SECONDS)

    def _new_events(self) -> list[Event]:
        progress = self._progress
        found: list[Event] = []
        for entry in self._remote.entries_after(progress.last_id):
            found += progress.add(entry)
            if pending.is_about(self._verdict, progress.pending):
                # The session that stopped at this action has reported all those before it.
                found = [each for each in found if not isinstance(each, Started)]
        return found
