"""Running a query that the guard has passed, and giving its rows as JSON."""

import math
from contextlib import closing
from datetime import date, time
from decimal import Decimal
from typing import Any

from psycopg.types.multirange import Multirange
from psycopg.types.range import Range

from agents.sources.sql.guard import Query
from agents.sources.sql.sessions import Session
from qadra.core import jsonvalues

MAX_BYTES = 4_000_000
MAX_BINARY_BYTES = 256


def fetch(session: Session, query: Query, parameters: dict[str, Any], limit: int) -> dict[str, Any]:
    statement, values = query.bind(parameters, session.placeholder)
    with session.open(), session.query(statement, values) as cursor:
        return read(session, cursor, limit)


def read(session: Session, cursor: Any, limit: int) -> dict[str, Any]:
    """Return a cursor's columns, and as many of its rows as the limits allow."""
    rows: list[list[Any]] = []
    budget = MAX_BYTES
    columns = [column[0] for column in cursor.description or ()]
    with closing(session.rows(cursor, limit + 1 if columns else 0)) as fetched:
        for values in fetched:
            session.require_time()
            row = [_as_json(value) for value in values]
            if len(rows) < limit and (budget := budget - jsonvalues.size(row)) < 0:
                return {"columns": columns, "rows": rows, "truncated": True}
            rows.append(row)
    if len(rows) <= limit:
        session.require_time()  # MySQL ends some interrupted queries as if they had finished
    return {"columns": columns, "rows": rows[:limit], "truncated": len(rows) > limit}


def _as_json(value: Any) -> Any:
    """Convert a database value to JSON. No digit is lost: a decimal that a float cannot hold becomes text."""
    match value:
        case None | bool() | int():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case Decimal() if value.is_finite() and abs(value) < 10**30 and value.as_tuple().exponent == 0:
            return int(value)
        case Decimal() if value.is_finite() and Decimal(str(float(value))) == value:
            return float(value)
        case date() | time():
            return value.isoformat()
        case bytes() | memoryview():
            return f"0x{value.hex()}" if len(value) <= MAX_BINARY_BYTES else f"({len(value):,} bytes)"
        case list() | tuple():
            return [_as_json(inner) for inner in value]
        case dict():
            return {key: _as_json(inner) for key, inner in value.items()}
        case Range() | Multirange():
            return jsonvalues.clean_text(_range_text(value))
    return jsonvalues.clean_text(str(value))


def _range_text(value: Range[Any] | Multirange[Any]) -> str:
    """Return a range as PostgreSQL would read it back. psycopg's own text has "None" for an open end."""
    if isinstance(value, Multirange):
        return f"{{{', '.join(map(_range_text, value))}}}"
    if value.isempty:
        return "empty"
    ends = ["" if end is None else str(end) for end in (value.lower, value.upper)]
    return f"{value.bounds[0]}{(', ' if all(ends) else ',').join(ends)}{value.bounds[1]}"
