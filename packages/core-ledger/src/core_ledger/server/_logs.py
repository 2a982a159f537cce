"""Logging that cannot hold a token or stored text."""

import logging
import traceback
from typing import Any

log = logging.getLogger("core_ledger.server")


class Discreet(logging.Formatter):
    """Exceptions and other libraries quote their input, so of those only the kind and the place are kept."""

    def format(self, record: logging.LogRecord) -> str:
        is_ours = record.name in (log.name, "uvicorn.error")
        message = (
            record.getMessage() if is_ours else f"{record.name} reported at {record.module}:{record.lineno}"
        )
        lines = [f"{self.formatTime(record)} {record.levelname} {message.strip()}"]
        if record.exc_info and record.exc_info[0]:
            lines += ["".join(traceback.format_tb(record.exc_info[2])).rstrip(), record.exc_info[0].__name__]
        return "\n".join(lines)


CONFIGURATION: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"discreet": {"()": f"{__name__}.Discreet"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "discreet"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {log.name: {"level": "INFO"}},
}
