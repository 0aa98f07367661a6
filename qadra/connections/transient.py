"""Which failures of a service are transient: those after which the same request may succeed."""

from qadra.core.errors import QadraError


class Unreachable(QadraError):
    """A service could not be reached, or did not reply."""


def is_transient_status(status: int) -> bool:
    return status in (408, 425, 429) or 500 <= status < 600
