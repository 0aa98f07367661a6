"""Describing a database's schema: all of a small one, and of a large one the tables that bear on a question."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any

from sqlalchemy.dialects import mysql, postgresql, sqlite

from agents.sources.sql import catalogues
from agents.sources.sql.catalogues import Column, Name, Table
from agents.sources.sql.sessions import Session

MAX_TABLES = 20
MAX_MATCHES = 12
MAX_COMMENT_IN_DDL = 500

_DIALECTS: dict[str, Any] = {"sqlite": sqlite.dialect, "postgres": postgresql.dialect, "mysql": mysql.dialect}
_CREATED_AS = {"view": "VIEW", "materialized view": "MATERIALIZED VIEW", "foreign table": "FOREIGN TABLE"}
_NUMBERED_AS = {"IDENTITY": "GENERATED {} AS IDENTITY", "AUTO_INCREMENT": "AUTO_INCREMENT"}

Catalogue = Mapping[Name, Table]


def read(session: Session, question: str, allowed: Collection[str]) -> dict[str, Any]:
    with session.open():
        catalogue = {table.key: table for table in catalogues.read(session, allowed)}
    chosen = _choose_tables(catalogue, question)
    tables = [table for key, table in catalogue.items() if key in chosen]
    quote = _DIALECTS[session.dialect](paramstyle="named").identifier_preparer.quote
    types = dict.fromkeys(line for table in tables for column in table.columns for line in column.type_definitions)
    return {
        "dialect": session.dialect,
        "tables": [_as_json(table, catalogue) for table in tables],
        "omitted": len(catalogue) - len(tables),
        "ddl": "\n".join([*types, *(_as_ddl(table, catalogue, quote) for table in tables)]),
    }


def _choose_tables(catalogue: Catalogue, question: str) -> set[Name]:
    """Choose the tables that best match the question, and those they refer to. A rarer word counts for more."""
    if len(catalogue) <= MAX_TABLES:
        return set(catalogue)
    # A table's partitions all match as well as it does, and would crowd out the rest.
    candidates = [key for key, table in catalogue.items() if table.kind != "partition" or table.name in question]
    candidates = candidates or list(catalogue)
    if len(candidates) <= MAX_TABLES:
        return set(candidates)
    question_words = _words(question)
    named = {key: question_words & _words(_names(catalogue[key])) for key in candidates}
    shared = {key: named[key] | question_words & _words(_remarks(catalogue[key])) for key in candidates}
    frequency = Counter(word for words in shared.values() for word in words)

    def score(key: Name) -> float:
        name_words = _words(key[1])
        weights = {
            word: 1 + 3 / len(name_words) if word in name_words else 1 if word in named[key] else 0.5
            for word in shared[key]
        }
        return sum(weight * math.log(len(candidates) / frequency[word]) for word, weight in weights.items())

    best = sorted(filter(score, candidates), key=score, reverse=True)[:MAX_MATCHES]
    referred = [other for key in best for other, _ in catalogue[key].references.values() if other in catalogue]
    return set([*dict.fromkeys([*best, *referred] or candidates)][:MAX_TABLES])


def _names(table: Table) -> str:
    return " ".join([table.name, *(column.name for column in table.columns)])


def _remarks(table: Table) -> str:
    of_columns = (text for column in table.columns for text in (column.comment, *(column.labels or ())))
    return " ".join(filter(None, [table.comment, *of_columns]))


def _words(text: str) -> set[str]:
    """Split text into stems. Camel and snake case come apart, plurals match singulars, Chinese goes by character."""
    found = re.findall(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return {re.sub(r"(?<=\w\w)(?:ies|es|s|e|y)$", "", word) for word in found}


def _references(table: Table, catalogue: Catalogue) -> dict[str, tuple[Table, str]]:
    """Return a table's foreign keys, less those that would name a table outside the allowlist."""
    return {name: (catalogue[key], other) for name, (key, other) in table.references.items() if key in catalogue}


def _as_json(table: Table, catalogue: Catalogue) -> dict[str, Any]:
    references = {name: f"{other.full_name}.{key}" for name, (other, key) in _references(table, catalogue).items()}
    columns = [
        {
            "name": column.name,
            "type": column.type,
            "primary_key": column.name in table.primary_key,
            "references": references.get(column.name),
            **{fact: getattr(column, fact) for fact in ("nullable", "default", "generated", "comment", "labels")},
        }
        for column in table.columns
    ]
    return {
        "name": table.full_name,
        "kind": table.kind,
        "comment": table.comment,
        "columns": columns,
        "checks": table.checks,
    }


def _as_ddl(table: Table, catalogue: Catalogue, quote: Callable[[str], str]) -> str:
    """Return a table as a CREATE statement for a model to read, with names quoted where a query must quote them."""
    references, lines = _references(table, catalogue), []
    for column in table.columns:
        words = [quote(column.name), column.type, "" if column.nullable else "NOT NULL", _origin(column)]
        if column.name in references:
            other, key = references[column.name]
            words.append(f"REFERENCES {'.'.join(map(quote, other.parts))}({quote(key)})")
        lines.append(" ".join(filter(None, words)) + _comment(column.comment))
    if table.primary_key:
        lines.append(f"PRIMARY KEY ({', '.join(map(quote, table.primary_key))})")
    name = ".".join(map(quote, table.parts)) + _comment(table.comment)
    return f"CREATE {_CREATED_AS.get(table.kind, 'TABLE')} {name} ({', '.join([*lines, *table.checks])});"


def _origin(column: Column) -> str:
    """Return the clause that says where a column's value comes from if a write gives none."""
    if column.default in _NUMBERED_AS:
        return _NUMBERED_AS[column.default].format("ALWAYS" if column.generated else "BY DEFAULT")
    if column.generated:
        return f"GENERATED ALWAYS AS ({column.default or '…'})"
    return "" if column.default is None else f"DEFAULT {column.default}"


def _comment(text: str | None) -> str:
    """Return a comment on one line, which nothing in its text can end."""
    line = " ".join((text or "").replace("*/", "* /").split())
    return f" /* {line[:MAX_COMMENT_IN_DDL]}{'…' * (len(line) > MAX_COMMENT_IN_DDL)} */" if line else ""
