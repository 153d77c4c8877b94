"""The kinds of failure, by who can mend them."""


class SetupError(Exception):
    """The operator must act. The message names the cause and the remedy."""


class Unavailable(Exception):
    """A passing fault: the same call may work later."""

    def __init__(self, message: str, retry_seconds: float = 0.0) -> None:
        super().__init__(message)
        self.retry_seconds = retry_seconds


class LeaseLost(Exception):
    """Another tick may own this thread now, so this one must leave it alone."""
