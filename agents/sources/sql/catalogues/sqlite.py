"""SQLite's catalogue. It has no COMMENT, but keeps each CREATE TABLE as it was written, with its comments."""

import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from sqlglot import Dialect
from sqlglot.errors import TokenError
from sqlglot.tokens import Token, TokenType

from agents.sources.sql.catalogues.records import Column, Table
from agents.sources.sql.sessions import Session

_TABLES = "SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
_COLUMNS = 'SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?) WHERE hidden != 1'
_KEYS = 'SELECT "from", "table", "to", seq FROM pragma_foreign_key_list(?)'
_NESTING = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}


def read(session: Session, allowed: Collection[str]) -> Iterable[Table]:
    found: dict[str, Table] = {}
    for name, kind, sql in session.select(_TABLES):
        with suppress(sqlite3.Error):  # a view of a table that is gone, or a table of an extension that is not loaded
            found[name.lower()] = table = _table(session, name, kind)
            if kind == "table" and re.search(r"--|/\*|\bCHECK\b", sql, re.IGNORECASE):
                with suppress(TokenError):
                    _add_comments_and_checks(table, sql)
    for table in found.values():
        for name, other_name, referred, place in session.select(_KEYS, [table.name]):
            if (other := found.get(other_name.lower())) and (referred or place < len(other.primary_key)):
                table.references[name] = (other.key, referred or other.primary_key[place])
    session.require_time()  # since an interrupted query was taken for a broken view
    return found.values()


def _table(session: Session, name: str, kind: str) -> Table:
    table, key = Table(schema="main", name=name, kind=kind), {}
    for column, declared, is_required, default, place_in_key, hidden in session.select(_COLUMNS, [name]):
        type_name = re.sub(r", *", ", ", re.sub(r"^INT$", "INTEGER", declared.upper()))
        table.columns.append(
            Column(name=column, type=type_name, nullable=not is_required, default=default, generated=bool(hidden))
        )
        if place_in_key:
            key[place_in_key] = column
    table.primary_key = [key[place] for place in sorted(key)]
    return table


def _add_comments_and_checks(table: Table, sql: str) -> None:
    tokens = Dialect.get_or_raise("sqlite").tokenize(sql)
    opening = next((place for place, token in enumerate(tokens) if token.token_type == TokenType.L_PAREN), len(tokens))
    table.comment = _comment(tokens[: opening + 1])
    columns = {column.name: column for column in table.columns}
    for definition in _definitions(tokens[opening + 1 :]):
        if column := columns.pop(definition[0].text, None):
            column.comment = _comment(definition)
        for place, token in enumerate(definition):
            if sql[token.start : token.end + 1].upper() == "CHECK":
                condition = next(_definitions(definition[place + 2 :]))
                table.checks.append(f"CHECK {' '.join(sql[token.end + 1 : condition[-1].end + 1].split())}")


def _definitions(tokens: list[Token]) -> Iterator[list[Token]]:
    """Split what follows an opening parenthesis at its commas. Each part ends with its comma or the closing one."""
    depth, start = 0, 0
    for place, token in enumerate(tokens):
        depth += _NESTING.get(token.token_type, 0)
        if depth < 0 or (depth == 0 and token.token_type == TokenType.COMMA):
            yield tokens[start : place + 1]
            start = place + 1
        if depth < 0:
            return


def _comment(tokens: list[Token]) -> str | None:
    return " ".join(comment.strip() for token in tokens for comment in token.comments) or None
