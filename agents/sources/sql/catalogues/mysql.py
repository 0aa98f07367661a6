"""The catalogue of MySQL and MariaDB. SHOW CREATE would need more rights than SELECT on a view or on some columns."""

import re
from collections.abc import Collection, Iterable

from agents.sources.sql.catalogues.records import Column, Table
from agents.sources.sql.sessions import Session
from agents.sources.sql.sessions.mysql import MySQL

_SYSTEM_SCHEMAS = ("mysql", "sys", "information_schema", "performance_schema")
_LABEL = re.compile(r"'((?:[^']|'')*)'")
_ESCAPES = {"''": "'", "\\\\": "\\", "\\n": "\n", "\\r": "\r", "\\0": "\0"}
_COMPUTED = re.compile(r"(?:VIRTUAL|STORED) GENERATED")

_TABLES = "SELECT table_name, table_type, table_comment FROM information_schema.tables WHERE table_schema = %s"
_COLUMNS = """
    SELECT table_name, column_name, column_type, is_nullable, column_default, extra, generation_expression,
        column_comment
    FROM information_schema.columns WHERE table_schema = %s ORDER BY ordinal_position"""
_KEYS = """
    SELECT table_name, column_name, constraint_name, referenced_table_schema, referenced_table_name,
        referenced_column_name
    FROM information_schema.key_column_usage WHERE table_schema = %s ORDER BY ordinal_position"""
_MARIADB_CHECKS = (
    "SELECT table_name, check_clause FROM information_schema.check_constraints WHERE constraint_schema = %s"
)


def read(session: Session, allowed: Collection[str]) -> Iterable[Table]:
    """Return the tables of the URL's database and of those that the allowlist names. With neither, of every one."""
    [(current,)] = session.select("SELECT database()")
    schemas = {current, *(name.rpartition(".")[0] for name in allowed)} - {None, ""}
    if not schemas:
        schemas = {name for (name,) in session.select("SHOW DATABASES") if name not in _SYSTEM_SCHEMAS}
    return [table for schema in schemas for table in _tables(session, schema, is_qualified=schema != current)]


def _tables(session: Session, schema: str, *, is_qualified: bool) -> Iterable[Table]:
    found: dict[str, Table] = {}
    for name, kind, comment in session.select(_TABLES, [schema]):
        table = found[name] = Table(schema=schema, name=name, is_qualified=is_qualified)
        table.kind, table.comment = ("view", None) if kind.endswith("VIEW") else ("table", comment or None)

    def rows(statement: str) -> Iterable[tuple[Table, list[str]]]:
        return [(found[name], rest) for name, *rest in session.select(statement, [schema]) if name in found]

    for table, (name, type_name, nullable, default, extra, expression, comment) in rows(_COLUMNS):
        is_generated = bool(_COMPUTED.search(extra))
        default = "AUTO_INCREMENT" if "auto_increment" in extra else expression if is_generated else default
        column = Column(
            name=name,
            type=_spelt(type_name),
            nullable=nullable == "YES",
            default=None if default == "NULL" else default,
            generated=is_generated,
            comment=comment or None,
            labels=_labels(type_name),
        )
        table.columns.append(column)
    for table, (name, constraint, other_schema, other, other_name) in rows(_KEYS):
        if other:
            table.references[name] = ((other_schema, other), other_name)
        elif constraint == "PRIMARY" and any(column.name == name for column in table.columns):  # not a hidden row_end
            table.primary_key.append(name)
    if isinstance(session, MySQL) and session.is_mariadb:
        for table, (clause,) in rows(_MARIADB_CHECKS):
            table.checks.append(f"CHECK ({clause})")
    return found.values()


def _labels(type_name: str) -> list[str] | None:
    if not type_name.startswith(("enum(", "set(")):
        return None
    return [re.sub(r"''|\\[\\nr0]", lambda escape: _ESCAPES[escape[0]], label) for label in _LABEL.findall(type_name)]


def _spelt(type_name: str) -> str:
    """Return a type's name in capitals, but for its labels."""
    name, parenthesis, rest = type_name.partition("(")
    if name in ("enum", "set"):
        return f"{name.upper()}{parenthesis}{rest}"
    return re.sub(r"^INT\b", "INTEGER", type_name.upper()).replace(",", ", ")
