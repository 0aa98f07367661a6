"""Log lines, as JSON or for a terminal. Each carries the ids of the work that it is about."""

import json
import logging
import traceback
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from qadra.core import correlation

MIN_SECRET_LENGTH = 8
"""Shorter secrets are not redacted: redacting one such as the password `qadra` would show what it is."""


class Formatter(logging.Formatter):
    """Formats log records and redacts secrets. A record's `fields`, given as `extra`, become keys of its JSON."""

    def __init__(self, *, as_json: bool, quotes_errors: bool, secrets: Callable[[], Iterable[str]]) -> None:
        super().__init__()
        self._as_json, self._quotes_errors = as_json, quotes_errors
        self._secrets = sorted((text for text in secrets() if len(text) >= MIN_SECRET_LENGTH), key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        at, ids = datetime.fromtimestamp(record.created, UTC), correlation.ids(getattr(record, "request", None))
        message = self._redact(record.getMessage())
        error = record.exc_info and record.exc_info[1] and self._redact(self._traceback(record.exc_info[1]))
        if self._as_json:
            line = {"time": at.isoformat(timespec="milliseconds"), "level": record.levelname.lower()}
            line |= {"logger": record.name, "message": message, **getattr(record, "fields", {}), **ids}
            return json.dumps(line | {"exception": error} if error else line)
        if ids.get("correlation_id") == ids.get("request_id"):
            ids.pop("correlation_id", None)
        about = "".join(f"  {name.removesuffix('_id')}={value}" for name, value in ids.items())
        return f"{at:%H:%M:%S} {record.levelname:<7} {message}{about}" + (f"\n{error}" if error else "")

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "********")
        return text

    def _traceback(self, error: BaseException) -> str:
        """Format a traceback. An error's message may quote a prompt or state, so it is shown only at debug level."""
        if self._quotes_errors:
            return "".join(traceback.format_exception(error)).rstrip()
        chain: list[BaseException] = []
        cause: BaseException | None = error
        while cause and cause not in chain:
            chain.insert(0, cause)
            cause = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
        tracebacks = (f"{''.join(traceback.format_tb(link.__traceback__))}{type(link).__name__}" for link in chain)
        causes = "\nwhich led to:\n".join(tracebacks)
        return f"Traceback (most recent call last):\n{causes} (QADRA_LOG_LEVEL=debug shows its message)"
