"""Running a write that the guard has passed: it is committed only if it stays within its limit of rows."""

from typing import Any

from django.conf import settings

from agents.sources.sql import rows
from agents.sources.sql.errors import TooManyRows
from agents.sources.sql.sessions import Session
from agents.sources.sql.write_guard import Write
from agents.tools.contract import OutcomeUnknown
from qadra.core import jsonvalues
from qadra.core.errors import QadraError


def execute(session: Session, write: Write, parameters: dict[str, Any], max_rows: int) -> dict[str, Any]:
    """Return `{changed, columns, rows, truncated}`. After any error but `OutcomeUnknown`, nothing has changed."""
    statement, values = write.bind(parameters, session.placeholder)
    try:
        with session.open(writable=True):
            try:
                result = _attempt(session, write, statement, values, max_rows)
            except Exception:
                session.roll_back()
                raise
            session.commit()
    except OutcomeUnknown:
        raise
    except QadraError as error:
        error.message = f"{error.message.rstrip('.')}; nothing was changed"
        raise
    return result


def _attempt(session: Session, write: Write, statement: str, values: list[Any], max_rows: int) -> dict[str, Any]:
    with session.write(write, statement, values, max_rows) as cursor:
        returned = rows.read(session, cursor, settings.QADRA_SQL_ROWS)
    if (changed := session.changed_rows()) > max_rows:
        raise TooManyRows(
            f"the statement would change {changed:,} rows, and max_rows is {max_rows:,}",
            details={"would_change": changed, "max_rows": max_rows},
        )
    # The policy does this too, but by then a result that cannot be kept would turn a committed write into a failure.
    return dict(jsonvalues.clean({"changed": changed, **returned}, max_bytes=settings.QADRA_RAILS.state_bytes))
