"""Writing the ordinary commits of many executions at once: one statement on PostgreSQL, one transaction on SQLite.

Each is made only if its driver still owns the lease and has seen every event. None waits for a row's lock, so no
execution can hold up the others, or deadlock with them. A driver whose commit is refused takes the family's lock.
"""

import logging
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any
from uuid import UUID

from django.db import Error, connection
from django.utils import timezone
from pydantic_core import to_json

from flows.engine import heads, journal
from flows.models import Execution
from flows.status import ExecutionStatus
from qadra.core import db
from qadra.core.reserved import ReservedConnection
from qadra.llm.usage import USAGE_FIELDS, Usage

log = logging.getLogger(__name__)

MAX_CHARACTERS = 65_536
"""Of one commit. A larger one goes alone, so that it delays no other."""

ENDING_COLUMNS = ("state", "node_states", "execution_queue", "current_node_id", "output", "bookkeeping")

_LONE_STEP = b"""WITH moved AS (
        UPDATE flow_heads SET seq = seq + 2 WHERE ctid = (
            SELECT ctid FROM flow_heads WHERE execution_id = $1 AND owner = $2 AND seq = $3 FOR UPDATE SKIP LOCKED
        ) RETURNING seq
    ) INSERT INTO flow_events (execution_id, seq, event, data, at)
    SELECT $1, seq - back, event, data, $8 FROM moved, (VALUES (1, $4, $5), (0, $6, $7)) AS given (back, event, data)
    RETURNING 1"""

_connection = ReservedConnection()


@dataclass(eq=False, slots=True)
class Commit:
    """Events to append, and at most one of `starts`, `usage` and `ending`."""

    execution_id: UUID
    owner: UUID
    seq: int
    entries: list[journal.Encoded]
    starts: bool = False
    usage: Usage | None = None
    """Only a root's, since a child's goes to its ancestors too."""
    ending: dict[str, str | None] | None = None
    """The `ENDING_COLUMNS` of an execution that has completed, as they are stored."""
    parent_id: UUID | None = None
    """The execution that the ending wakes."""

    is_made: bool | None = None
    """None if the database failed, so that it may or may not have been made."""
    tokens: int = 0
    """The execution's total, once `usage` is added."""


def write(commits: list[Commit]) -> None:
    """Try these commits, and set the outcome of each. This raises nothing."""
    try:
        if _is_sqlite():
            _write_to_sqlite(commits)
            return
        first = commits[0]
        if len(commits) == 1 and len(first.entries) == 2 and not (first.starts or first.usage or first.ending):
            _write_lone_step(first)
            return
        # One statement cannot change a head twice.
        woken = {commit.parent_id for commit in commits}
        _write_to_postgresql([commit for commit in commits if commit.execution_id not in woken])
        if parents := [commit for commit in commits if commit.execution_id in woken]:
            _write_to_postgresql(parents)
    except Error as error:
        log.warning("cannot commit %d steps together, so each is tried alone: %s", len(commits), error)
    except Exception:
        log.exception("cannot commit %d steps together, so each is tried alone", len(commits))


@cache
def _is_sqlite() -> bool:
    return connection.vendor == "sqlite"


def _write_to_sqlite(commits: list[Commit]) -> None:
    with db.writing():
        now = timezone.now()
        outcomes = [_write_one(commit, now) for commit in commits]
    for commit, is_made in zip(commits, outcomes, strict=True):
        commit.is_made = is_made


def _write_one(commit: Commit, now: datetime) -> bool:
    key, last = commit.execution_id, commit.seq + len(commit.entries)
    if not heads.move(key, commit.owner, commit.seq, to=last):
        return False
    journal.insert(key, commit.seq, commit.entries, now)
    if commit.starts:
        db.update(Execution, key, status=ExecutionStatus.RUNNING.value, started_at=now)
    elif commit.usage:
        added = ", ".join(f"{name} = {name} + %s" for name in USAGE_FIELDS)
        statement = f"UPDATE flow_executions SET {added} WHERE id = %s RETURNING input_tokens + output_tokens"
        [(commit.tokens,)] = db.sql(statement, *(getattr(commit.usage, name) for name in USAGE_FIELDS), key)
    elif commit.ending:
        columns = commit.ending | {"status": ExecutionStatus.COMPLETED.value, "seq": last, "completed_at": now}
        changes = ", ".join(f"{name} = %s" for name in columns)
        db.sql(f"UPDATE flow_executions SET {changes} WHERE id = %s", *columns.values(), key)
        heads.delete(key)
        if commit.parent_id:
            heads.wake(commit.parent_id)
    return True


def _write_to_postgresql(commits: list[Commit]) -> None:
    rows = [_as_row(place, commit) for place, commit in enumerate(commits)]
    starts, uses, ends = (any(kind in row for row in rows) for kind in ("starts", "uses", "ends"))
    parameters = [to_json(rows), _now(), *([b"%f" % heads.due_soon()] if ends else [])]
    written = _connection.as_text(_statement(starts, uses, ends), parameters)
    made = {int(place or 0): int(tokens or 0) for place, tokens in written}
    for place, commit in enumerate(commits):
        commit.is_made, commit.tokens = place in made, made.get(place, 0)


def _write_lone_step(commit: Commit) -> None:
    """Write the end of a step and the start of the next. A lone execution goes as fast as this statement does."""
    (ended, ending), (started, start) = commit.entries
    texts = (commit.execution_id.hex, commit.owner.hex, str(commit.seq), ended, ending, started, start)
    commit.is_made = bool(_connection.as_text(_LONE_STEP, [*map(str.encode, texts), _now()]))


def _now() -> bytes:
    return timezone.now().isoformat().encode()


def _as_row(place: int, commit: Commit) -> dict[str, Any]:
    row = {"place": place, "id": commit.execution_id, "owner": commit.owner, "seq": commit.seq}
    row |= {"last": commit.seq + len(commit.entries), "entries": commit.entries}
    if commit.starts:
        row["starts"] = True
    elif commit.usage:
        row |= {"uses": True, **vars(commit.usage)}
    elif commit.ending:
        row |= {"ends": True, "parent_id": commit.parent_id, **commit.ending}
    return row


@cache
def _statement(starts: bool, uses: bool, ends: bool) -> bytes:
    """Return the statement for a batch. It has only the parts that the batch needs, since each costs time."""
    columns = "place int, id uuid, owner uuid, seq int, last int, entries json, starts bool, uses bool, ends bool"
    if uses:
        columns += "".join(f", {name} numeric" for name in USAGE_FIELDS)
    if ends:
        columns += ", parent_id uuid" + "".join(f", {name} text" for name in ENDING_COLUMNS)
    conditions = ["true"]
    if starts or uses or ends:
        is_free = "EXISTS (SELECT FROM flow_executions WHERE id = given.id FOR NO KEY UPDATE SKIP LOCKED)"
        conditions.append(f"(coalesce(starts, uses, ends) IS NULL OR {is_free})")
    if ends:
        is_free = "EXISTS (SELECT FROM flow_heads WHERE execution_id = parent_id FOR UPDATE SKIP LOCKED)"
        conditions.append(f"(parent_id IS NULL OR {is_free})")
    parts = {
        "free": f"""SELECT given.*, clock.at
            FROM json_to_recordset($1::json) AS given ({columns}), (SELECT $2::timestamptz) AS clock (at), LATERAL (
                SELECT FROM flow_heads WHERE execution_id = given.id AND owner = given.owner AND seq = given.seq
                FOR UPDATE SKIP LOCKED
            ) AS head WHERE {" AND ".join(conditions)}""",
        "moved": f"UPDATE flow_heads SET seq = last FROM free WHERE {_by_key('execution_id', 'ends IS NULL')}",
        "appended": """INSERT INTO flow_events (execution_id, seq, event, data, at)
            SELECT id, seq + number, entry ->> 0, entry ->> 1, at
            FROM free, json_array_elements(entries) WITH ORDINALITY AS listed (entry, number)""",
    }
    update = "UPDATE flow_executions AS own SET {} FROM free WHERE {}"
    if starts:
        parts["started"] = update.format("status = 'running', started_at = at", _by_key("own.id", "starts"))
    if uses:
        added = ", ".join(f"{name} = own.{name} + free.{name}" for name in USAGE_FIELDS)
        totals = "RETURNING place, own.input_tokens + own.output_tokens AS tokens"
        parts["used"] = update.format(added, f"{_by_key('own.id', 'uses')} {totals}")
    if ends:
        copied = ", ".join(f"{name} = free.{name}" for name in ENDING_COLUMNS)
        ended = f"{copied}, status = 'completed', seq = last, completed_at = at"
        parts["ended"] = update.format(ended, _by_key("own.id", "ends"))
        parts["deleted"] = "DELETE FROM flow_heads WHERE execution_id = ANY(ARRAY(SELECT id FROM free WHERE ends))"
        parts["woken"] = f"""UPDATE flow_heads SET {heads.WAKING.format("$3::float8")}
            WHERE execution_id = ANY(ARRAY(SELECT parent_id FROM free))"""
    tokens = "(SELECT tokens FROM used WHERE used.place = free.place)" if uses else "NULL"
    named = ", ".join(f"{name} AS ({part})" for name, part in parts.items())
    return f"WITH {named} SELECT place, {tokens} FROM free".encode()


def _by_key(column: str, chosen: str) -> str:
    """Join a table to some commits. Without the array, a plan that was made while it was small would scan all of it."""
    return f"{column} = free.id AND {chosen} AND {column} = ANY(ARRAY(SELECT id FROM free WHERE {chosen}))"
