"""Filling a table quickly, with copies of one row."""

from django.db import connection


def insert(row, changes):
    """Insert a copy of the row for each dict of changes, which all name the same columns."""
    database = connection.cursor().db  # `connection` is a proxy, which is slow to ask for each value
    changed = [field for field in row._meta.concrete_fields if field.attname in changes[0]]
    kept = [field for field in row._meta.concrete_fields if field not in changed]
    same = [field.get_db_prep_save(getattr(row, field.attname), database) for field in kept]
    rows = [[*same, *(field.get_db_prep_save(each[field.attname], database) for field in changed)] for each in changes]
    columns = [database.ops.quote_name(field.column) for field in (*kept, *changed)]
    statement = f"INSERT INTO {row._meta.db_table} ({', '.join(columns)}) VALUES ({', '.join(['%s'] * len(columns))})"
    database.cursor().executemany(statement, rows)
