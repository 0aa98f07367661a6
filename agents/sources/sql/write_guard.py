"""The SQL Guard for writes. It lets through one INSERT, UPDATE or DELETE on one table, whose rows can be counted."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from sqlglot import exp
from sqlglot.tokens import Token, TokenType

from agents.sources.sql import guard, tables
from agents.sources.sql.errors import QueryRefused
from qadra.core.errors import did_you_mean

_ONLY = "only an INSERT, an UPDATE or a DELETE is allowed"
_NO_REPLACE = "REPLACE deletes rows without counting them; use ON CONFLICT or ON DUPLICATE KEY UPDATE"
_FIRST_TOKENS = (TokenType.INSERT, TokenType.UPDATE, TokenType.DELETE, TokenType.WITH)
_MYSQL_FUNCTIONS = ("values", "value", "default")
_MYSQL_MODIFIERS = ("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "HISTORY")
"""sqlglot takes each of these for the table's name."""


@dataclass(frozen=True)
class Write(guard.Query):
    """A write that passed the guard."""

    verb: str
    """`insert`, `update` or `delete`."""
    table: str
    returns_rows: bool
    listed_rows: int | None
    """How many rows an INSERT lists in its VALUES."""


def check(
    sql: str, dialect: str, *, allowed_tables: Collection[str] = (), extra_functions: Collection[str] = ()
) -> Write:
    """Return the checked write, or raise `QueryRefused`. Whatever it reads is held to the rules of a query."""
    sql, tokens = guard.tokenize(sql, dialect)
    _require_known_start(tokens, dialect)
    guard.require_one_statement(_without_into(tokens), "INTO belongs only after INSERT")
    tree = guard.parse(tokens, sql, dialect)
    if not isinstance(tree, exp.Insert | exp.Update | exp.Delete):
        raise QueryRefused(f"{_ONLY}, and this is {tree.key.upper()}")
    table = tables.name_of(_target(tree), dialect)
    if not tables.is_writable(table, allowed_tables, dialect):
        raise QueryRefused(f'the table "{table}" may not be written{did_you_mean(table, allowed_tables)}')
    source = tree.args.get("expression")
    listed_rows = len(source.expressions) if isinstance(source, exp.Values) else None
    if str(tree.args.get("alternative")).upper() == "REPLACE":
        raise QueryRefused(_NO_REPLACE)
    if dialect == "mysql" and tree.args.get("conflict") and listed_rows is None:
        raise QueryRefused("MySQL cannot count the rows of INSERT … SELECT with ON DUPLICATE KEY UPDATE; use VALUES")
    functions = [*extra_functions, *(_MYSQL_FUNCTIONS if dialect == "mysql" else ())]
    guard.require_plain_reading(tree, dialect, allowed_tables, functions, "the inside of a write may only read")
    return Write(guard.pieces(sql, tokens, tree), tree.key, table, bool(tree.args.get("returning")), listed_rows)


def _require_known_start(tokens: list[Token], dialect: str) -> None:
    if tokens[0].token_type == TokenType.REPLACE:
        raise QueryRefused(_NO_REPLACE)
    if tokens[0].token_type not in _FIRST_TOKENS:
        raise QueryRefused(f"{_ONLY}, and this starts with {tokens[0].text[:40].upper()}")
    for verb, word in pairwise(tokens) if dialect == "mysql" else ():
        if (
            verb.token_type in _FIRST_TOKENS
            and word.token_type == TokenType.VAR
            and word.text.upper() in _MYSQL_MODIFIERS
        ):
            raise QueryRefused(f"leave out {word.text.upper()}, or quote a name that is spelt so")


def _without_into(tokens: list[Token]) -> list[Token]:
    """Return the tokens without the INTO of `INSERT [IGNORE | OR …] INTO`. Any other writes a variable or a file."""
    kinds = [token.token_type for token in tokens]
    for place, kind in enumerate(kinds):
        between = {TokenType.IGNORE: 1, TokenType.OR: 2}.get(kinds[place + 1], 0) if place + 1 < len(kinds) else 0
        into = place + 1 + between
        if kind == TokenType.INSERT and kinds[into : into + 1] == [TokenType.INTO]:
            return tokens[:into] + tokens[into + 1 :]
    return tokens


def _target(tree: exp.Expr) -> exp.Table:
    """Return the one table that a statement changes. No CTE can hide it."""
    target = tree.this.this if isinstance(tree.this, exp.Schema) else tree.this
    if not isinstance(target, exp.Table) or not isinstance(target.this, exp.Identifier):
        raise QueryRefused("name the one table to change, right after INSERT INTO, UPDATE or DELETE FROM")
    if target.args.get("joins") or tree.args.get("tables"):
        raise QueryRefused("only one table may be changed; read the others in a subquery")
    return target
