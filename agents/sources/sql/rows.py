"""Running a query that the guard has passed, and giving its rows as JSON."""

import math
from datetime import date, time
from decimal import Decimal
from typing import Any

from agents.sources.sql.errors import QueryRefused
from agents.sources.sql.guard import Parameter, Query
from agents.sources.sql.sessions import Session
from qadra.core import jsonvalues

MAX_BYTES = 4_000_000
MAX_BINARY_BYTES = 256
BATCH_SIZE = 100


def fetch(session: Session, query: Query, parameters: dict[str, Any], limit: int) -> dict[str, Any]:
    statement, values = _bind(query, parameters, session.placeholder)
    rows: list[list[Any]] = []
    budget = MAX_BYTES
    with session.open(), session.query(statement, values) as cursor:
        columns = [column[0] for column in cursor.description or ()]
        while columns and (batch := cursor.fetchmany(min(BATCH_SIZE, limit + 1 - len(rows)))):
            session.require_time()
            for fetched in batch:
                row = [_as_json(value) for value in fetched]
                budget -= jsonvalues.size(row)
                if len(rows) == limit or budget < 0:
                    return {"columns": columns, "rows": rows, "truncated": True}
                rows.append(row)
        session.require_time()  # MySQL ends some interrupted queries as if they had finished
    return {"columns": columns, "rows": rows, "truncated": False}


def _bind(query: Query, parameters: dict[str, Any], placeholder: str) -> tuple[str, list[Any]]:
    """Return the statement with placeholders, and its values. A list expands to its items, as in `IN (:ids)`."""
    if unused := parameters.keys() - {piece.name for piece in query.pieces if isinstance(piece, Parameter)}:
        raise QueryRefused(f"the query has no parameter :{min(unused)}")
    text, values = [], []
    for piece in query.pieces:
        if isinstance(piece, str):
            text.append(piece.replace("%", "%%") if placeholder == "%s" else piece)
            continue
        if piece.name not in parameters:
            raise QueryRefused(f"the parameter :{piece.name} was given no value")
        items = value if isinstance(value := parameters[piece.name], list) else [value]
        if not items or any(isinstance(item, dict | list) for item in items):
            raise QueryRefused(f"the parameter :{piece.name} must be a plain value, or a list of one or more")
        text.append(", ".join([placeholder] * len(items)))
        values += items
    return "".join(text), values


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
    return jsonvalues.clean_text(str(value))
