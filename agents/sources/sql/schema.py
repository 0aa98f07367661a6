"""Reading a database's schema: all of a small one, and of a large one the tables that bear on a question."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Inspector, inspect
from sqlalchemy.exc import DBAPIError
from sqlalchemy.types import NullType

from agents.sources.sql import tables
from agents.sources.sql.sessions import Session

MAX_TABLES = 20
MAX_MATCHES = 12

Name = tuple[str | None, str]
"""A table's schema, None for the default one, and its name."""

_COLUMNS = {
    "postgres": """
        SELECT nullif(table_schema, current_schema()), table_name, column_name FROM information_schema.columns
        WHERE table_schema NOT IN ('pg_catalog', 'information_schema')""",
    "mysql": "SELECT NULL, table_name, column_name FROM information_schema.columns WHERE table_schema = database()",
}


def read(session: Session, question: str, allowed: Collection[str]) -> dict[str, Any]:
    with session.open() as connection:
        inspector = inspect(connection)
        all_tables = _catalogue(connection, session.dialect)
        names = [name for name in all_tables if tables.is_listed(_full_name(name), allowed, session.dialect)]
        catalogue = {name: all_tables[name] for name in sorted(names, key=_full_name)}
        chosen = _choose_tables(inspector, catalogue, question)
        described = [_describe(inspector, name, catalogue) for name in catalogue if name in chosen]
    return {
        "dialect": session.dialect,
        "tables": [table for table, _ in described],
        "omitted": len(catalogue) - len(chosen),
        "ddl": "\n".join(ddl for _, ddl in described),
    }


def _catalogue(connection: Connection, dialect: str) -> dict[Name, list[str]]:
    """Return the column names of every table. Names alone are cheap to read, even for thousands of tables."""
    found: dict[Name, list[str]] = defaultdict(list)
    if dialect in _COLUMNS:
        for schema, table, column in connection.exec_driver_sql(_COLUMNS[dialect]):
            found[schema, table].append(column)
        return found
    inspector = inspect(connection)
    for table in (*inspector.get_table_names(), *inspector.get_view_names()):
        with suppress(DBAPIError):  # a view of a table that is gone, or a table of an extension that is not loaded
            columns = connection.exec_driver_sql("SELECT name FROM pragma_table_info(?)", (table,))
            found[None, table] = list(columns.scalars())
    return found


def _choose_tables(inspector: Inspector, catalogue: dict[Name, list[str]], question: str) -> set[Name]:
    """Choose the tables that best match the question, and those they refer to. A rarer word counts for more."""
    if len(catalogue) <= MAX_TABLES:
        return set(catalogue)
    question_words = _words(question)
    shared = {name: question_words & _words(" ".join([name[1], *columns])) for name, columns in catalogue.items()}
    frequency = Counter(word for words in shared.values() for word in words)

    def score(name: Name) -> float:
        name_words = _words(name[1])
        weights = {word: 1 + 3 / len(name_words) if word in name_words else 1 for word in shared[name]}
        return sum(weight * math.log(len(catalogue) / frequency[word]) for word, weight in weights.items())

    best = sorted(filter(score, catalogue), key=score, reverse=True)[:MAX_MATCHES]
    referred = [other for name in best for other, _ in _references(inspector, name).values() if other in catalogue]
    return set([*dict.fromkeys([*best, *referred] or catalogue)][:MAX_TABLES])


def _words(text: str) -> set[str]:
    """Split text into stems. Camel and snake case come apart, plurals match singulars, Chinese goes by character."""
    found = re.findall(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return {re.sub(r"(?<=\w\w)(?:ies|es|s|e|y)$", "", word) for word in found}


def _references(inspector: Inspector, name: Name) -> dict[str, tuple[Name, str]]:
    return {
        column: ((key["referred_schema"], key["referred_table"]), referred)
        for key in inspector.get_foreign_keys(name[1], name[0])
        for column, referred in zip(key["constrained_columns"], key["referred_columns"], strict=False)
    }


def _describe(inspector: Inspector, name: Name, visible: Collection[Name]) -> tuple[dict[str, Any], str]:
    """Return the table as JSON, and as a CREATE TABLE whose names are quoted where a query must quote them."""
    quote = inspector.dialect.identifier_preparer.quote
    primary = inspector.get_pk_constraint(name[1], name[0])["constrained_columns"]
    references = {column: target for column, target in _references(inspector, name).items() if target[0] in visible}
    columns, lines = [], []
    for column in inspector.get_columns(name[1], name[0]):
        field, kind = column["name"], column["type"]
        type_name = "" if isinstance(kind, NullType) else kind.compile(inspector.dialect)
        line, refers_to = f"{quote(field)} {type_name}".rstrip(), None
        if field in references:
            other, key = references[field]
            line += f" REFERENCES {'.'.join(map(quote, filter(None, other)))}({quote(key)})"
            refers_to = f"{_full_name(other)}.{key}"
        columns.append({"name": field, "type": type_name, "primary_key": field in primary, "references": refers_to})
        lines.append(line)
    if primary:
        lines.append(f"PRIMARY KEY ({', '.join(map(quote, primary))})")
    ddl = f"CREATE TABLE {'.'.join(map(quote, filter(None, name)))} ({', '.join(lines)});"
    return {"name": _full_name(name), "columns": columns}, ddl


def _full_name(name: Name) -> str:
    return ".".join(filter(None, name))
