"""A service's failures: which are transient, so that the same request may succeed, and how much is kept of one."""

from qadra.core.errors import QadraError

MAX_ERROR_BYTES = 64_000
MAX_ERROR_DEPTH = 30


class Unreachable(QadraError):
    """A service could not be reached, or did not reply."""


def is_transient_status(status: int) -> bool:
    return status in (408, 425, 429) or 500 <= status < 600
