"""One line per event. Callers pass ids and causes, never message text."""

import json
import logging
import sys
import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path

FILE_NAME = "listener.log"
FILE_BYTES = 5_000_000
OLD_FILES = 3

_logger = logging.getLogger("slack_listener")
_logger.addHandler(logging.NullHandler())


def info(event: str, **fields: object) -> None:
    _logger.info(event, extra={"fields": fields})


def warning(event: str, **fields: object) -> None:
    _logger.warning(event, extra={"fields": fields})


def defect(event: str, error: BaseException, **fields: object) -> None:
    """Record an exception that nothing expected, with its traceback."""
    trace = "".join(traceback.format_exception(error))
    _logger.error(event, extra={"fields": {**fields, "trace": trace}})


def configure(folder: Path, *, as_json: bool, mask: Callable[[str], str], verbose: bool) -> None:
    """Log to a rotated file. Cron mails whatever is printed, so only defects are, by default."""
    file = RotatingFileHandler(
        folder / FILE_NAME, maxBytes=FILE_BYTES, backupCount=OLD_FILES, encoding="utf-8"
    )
    console = logging.StreamHandler(sys.stderr)
    console.setLevel(logging.INFO if verbose else logging.ERROR)
    for old in _logger.handlers:
        old.close()
    _logger.handlers = [file, console]
    for handler in _logger.handlers:
        handler.setFormatter(_Line(as_json, mask))
    _logger.setLevel(logging.INFO)
    _logger.propagate = False
    logging.raiseExceptions = False  # A full disk is reported by the store, once.
    # slack_sdk logs whole requests when a connection fails.
    logging.getLogger("slack_sdk").setLevel(logging.CRITICAL)


class _Line(logging.Formatter):
    def __init__(self, as_json: bool, mask: Callable[[str], str]) -> None:
        super().__init__()
        self._as_json = as_json
        self._mask = mask

    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head = {"time": when, "level": record.levelname.lower(), "event": record.msg}
        fields = {
            name: value if isinstance(value, int | float) else self._mask(str(value))
            for name, value in record.__dict__["fields"].items()
        }
        if self._as_json:
            return json.dumps(head | {"pid": record.process} | fields)
        pairs = [f"{name}={json.dumps(value)}" for name, value in fields.items()]
        return " ".join([*map(str, head.values()), f"pid={record.process}", *pairs])
