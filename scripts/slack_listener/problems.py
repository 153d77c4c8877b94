"""What a tick has to tell its operator."""

from collections.abc import Callable

from slack_listener import logs


class Problems:
    def __init__(self, mask: Callable[[str], str]) -> None:
        self.mask = mask
        self.reported: list[str] = []
        self.is_healthy = True  # Nothing has gone wrong since the last heartbeat was due.

    def report(self, problem: object) -> None:
        """Note what the operator must mend. The tick carries on, and then exits non-zero."""
        self.is_healthy = False
        text = self.mask(str(problem))
        if text not in self.reported:
            self.reported.append(text)
            logs.warning("needs_operator", problem=text)
