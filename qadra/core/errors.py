"""Errors meant for people. The API turns one into its envelope, and a command into a line and an exit code."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from difflib import get_close_matches
from itertools import islice
from typing import Any


class QadraError(Exception):
    code = "error"
    status = 500

    def __init__(
        self, message: str, *, code: str | None = None, details: Any = None, retry_at: datetime | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.details = details
        self.retry_at = retry_at
        """The earliest time to try again, if the service that failed has given one."""


class Invalid(QadraError):
    code = "invalid"
    status = 400


class Unauthenticated(QadraError):
    code = "unauthenticated"
    status = 401


class Forbidden(QadraError):
    code = "forbidden"
    status = 403


class NotFound(QadraError):
    code = "not_found"
    status = 404


class Conflict(QadraError):
    code = "conflict"
    status = 409


def first_few(names: Sequence[str], limit: int) -> str:
    """Return up to `limit` names with commas between, and how many more there are."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def did_you_mean(name: str, known: Iterable[str], *, cutoff: float = 0.6) -> str:
    """Return a "did you mean" clause with the nearest known name, or "" if none is near."""
    spellings = {other.lower(): other for other in islice(known, 2000) if len(other) < 100}
    nearest = get_close_matches(name.lower()[:100], spellings, n=1, cutoff=cutoff)
    return f'; did you mean "{spellings[nearest[0]]}"?' if nearest else ""
