"""Keeps the errors that hedgerow explains to one line each in a run's log, with no traceback."""

import logging
from weakref import WeakSet

from hedgerow.errors import HedgerowError
from hedgerow.tables.redact import redact

_logged: WeakSet[HedgerowError] = WeakSet()


def log_errors_plainly() -> None:
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(_once_and_plain)


def _once_and_plain(entry: logging.LogRecord) -> bool:
    """Prefect logs an error again at each task, flow and process that it passes."""
    error = entry.exc_info[1] if entry.exc_info else None
    if not isinstance(error, HedgerowError):
        return True
    if error in _logged:
        return False
    _logged.add(error)
    entry.msg, entry.args, entry.exc_info = redact(str(error)), (), None
    return True
