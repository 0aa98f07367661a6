"""Reading an execution's row for its driver. The graph stays text, by which the parsed graph is cached."""

from typing import Any
from uuid import UUID

from flows.engine import snapshots
from flows.models import Execution
from qadra.core import columns as tables
from qadra.core import db

IS_SMALL = (
    "octet_length(flow_snapshot) + octet_length(input) + octet_length(state) + octet_length(bookkeeping) < 100000"
)
"""The condition, on PostgreSQL, under which a row is read together with those of other executions."""


def columns() -> str:
    return f"flow_snapshot, {_table().qualified_names}"


def fetch(execution_id: UUID) -> tuple[Any, ...] | None:
    return next(iter(db.sql(f"SELECT {columns()} FROM flow_executions WHERE id = %s", execution_id)), None)


def parse(row: tuple[Any, ...]) -> tuple[Execution, str]:
    """Return the execution, and the text of its graph."""
    execution = _table().instance(row, 1)
    return execution, snapshots.shared_text(execution) if row[0] == snapshots.SHARED else row[0]


def _table() -> tables.Columns[Execution]:
    return tables.of(Execution, without=("flow_snapshot",))
