"""Filling an embedded installation with copies of one execution that really ran, and of its journal."""

import sqlite3
from contextlib import closing
from uuid import UUID


def connect(qadra):
    return closing(sqlite3.connect(qadra.installation.folder / "home" / "qadra.sqlite3", timeout=60))


def copy_execution(qadra, execution, count, *, days_ago=0):
    with connect(qadra) as database, database:
        database.execute(
            "CREATE TEMP TABLE copies AS WITH RECURSIVE counted (n) AS "
            f"(SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < {count}) "
            "SELECT lower(hex(randomblob(16))) AS own, "
            f"datetime('now', '-{days_ago} days', -n || ' seconds') AS moment FROM counted"
        )
        changes = dict.fromkeys(["id", "root_id", "seed", "execution_id"], "own")
        changes |= dict.fromkeys(["created_at", "completed_at"], "moment")
        for table, key in (("flow_executions", "id"), ("flow_events", "execution_id")):
            columns = [column[0] for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description]
            values = ", ".join(changes.get(column, f'"{column}"') for column in columns)
            database.execute(
                f"INSERT INTO {table} SELECT {values} FROM {table}, copies WHERE {key} = ? ORDER BY own",
                [UUID(execution["id"]).hex],
            )
