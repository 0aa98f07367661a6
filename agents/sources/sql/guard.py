"""The SQL Guard. It lets through one query that only reads, and refuses whatever it does not understand."""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, pairwise
from typing import Any

from sqlglot import Dialect, Parser, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokens import Token, Tokenizer, TokenType

from agents.sources.sql import functions, tables
from agents.sources.sql.errors import QueryRefused
from qadra.core.errors import did_you_mean

# sqlglot logs the text of a statement that it cannot parse.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

MAX_LENGTH = 100_000
MAX_CTES = 200

_FIRST_TOKENS = (TokenType.SELECT, TokenType.WITH, TokenType.VALUES, TokenType.L_PAREN)
_RUN_BY_MYSQL = re.compile(r"/\*M?!")
_SPECIAL_SYNTAX_FUNCTIONS = (
    *("CAST", "CONVERT", "EXTRACT", "SUBSTRING", "SUBSTR", "TRIM", "POSITION", "OVERLAY", "CHAR", "MATCH"),
    *("GROUP_CONCAT", "JSON_TABLE", "JSON_VALUE"),
)
_FORBIDDEN_NODES: dict[Any, str] = {
    exp.Into: "SELECT … INTO writes",
    exp.Lock: "a locking clause such as FOR UPDATE blocks writers",
    exp.Hint: "an optimizer hint can change the session's limits",
    exp.PropertyEQ: "an assignment changes the session",
    (exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.Command, exp.Set): "it holds a statement that is not a query",
}


@dataclass(frozen=True)
class Parameter:
    name: str


@dataclass(frozen=True)
class Query:
    """A query that passed the guard: its text as written, without comments, and split at each `:name`."""

    pieces: Sequence[str | Parameter]

    @property
    def text(self) -> str:
        return "".join(piece if isinstance(piece, str) else f":{piece.name}" for piece in self.pieces)

    def bind(self, parameters: dict[str, Any], placeholder: str) -> tuple[str, list[Any]]:
        """Return the statement with placeholders, and its values. A list expands to its items, as in `IN (:ids)`."""
        if unused := parameters.keys() - {piece.name for piece in self.pieces if isinstance(piece, Parameter)}:
            raise QueryRefused(f"the query has no parameter :{min(unused)}")
        text, values = [], []
        for piece in self.pieces:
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


def check(
    sql: str, dialect: str, *, allowed_tables: Collection[str] = (), extra_functions: Collection[str] = ()
) -> Query:
    """Return the checked query, or raise `QueryRefused`. `dialect` is `sqlite`, `postgres` or `mysql`."""
    sql, tokens = tokenize(sql, dialect)
    if tokens[0].token_type not in _FIRST_TOKENS:
        raise QueryRefused(f"only a SELECT is allowed, and this starts with {tokens[0].text[:40].upper()}")
    require_one_statement(tokens, "only reading is allowed, and INTO writes")
    tree = parse(tokens, sql, dialect)
    if not isinstance(tree, exp.Query | exp.Values):
        raise QueryRefused(f"only a SELECT is allowed, and this is {tree.key.upper()}")
    require_plain_reading(tree, dialect, allowed_tables, extra_functions, "only reading is allowed")
    return Query(pieces(sql, tokens, tree))


def tokenize(sql: str, dialect: str) -> tuple[str, list[Token]]:
    """Return the text that was read, and its one or more tokens without any final semicolon."""
    if len(sql) > MAX_LENGTH:
        raise QueryRefused(f"the query is longer than {MAX_LENGTH:,} characters")
    sql, reader = sql.removeprefix("\ufeff"), Dialect.get_or_raise(dialect)
    try:
        tokens = reader.tokenize(sql)
    except TokenError:
        raise QueryRefused("the query is not valid SQL: a quote or a comment is left open") from None
    if dialect == "mysql":
        gap_starts = [0, *(token.end + 1 for token in tokens)]
        gap_ends = [*(token.start for token in tokens), len(sql)]
        if any(_RUN_BY_MYSQL.search(sql, start, end) for start, end in zip(gap_starts, gap_ends, strict=True)):
            raise QueryRefused("MySQL runs what is inside /*! … */, so such a comment is not allowed")
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    if not tokens:
        raise QueryRefused("the query is empty")
    for colon, word in pairwise(tokens):  # sqlglot would take the name in `:from` for the keyword
        is_name = colon.token_type == TokenType.COLON and sql[colon.end + 1 : word.end + 1].isidentifier()
        if is_name and word.token_type not in reader.parser_class.COLON_PLACEHOLDER_TOKENS:
            word.token_type = TokenType.VAR
    return sql, tokens


def require_one_statement(tokens: list[Token], why_not_into: str) -> None:
    """Refuse a second statement, and the words INTO and TABLE, which sqlglot does not see wherever a database does."""
    kinds = {
        token.token_type
        for before, token in pairwise(tokens)
        if (before.token_type, token.token_type) != (TokenType.DOT, TokenType.TABLE)  # a column: `booking.table`
    }
    if TokenType.SEMICOLON in kinds:
        raise QueryRefused("only one statement is allowed")
    if TokenType.INTO in kinds:
        raise QueryRefused(why_not_into)
    if TokenType.TABLE in kinds:
        raise QueryRefused("write SELECT * FROM in place of TABLE, or quote a name that is spelt so")


@cache
def _parser_class(dialect: str) -> type[Parser]:
    """Return a parser that leaves each call as written. sqlglot's builders drop arguments that they do not use."""
    base = Dialect.get_or_raise(dialect).parser_class
    kept = ("CAST",) if dialect == "sqlite" else _SPECIAL_SYNTAX_FUNCTIONS
    special = {name: parse for name, parse in base.FUNCTION_PARSERS.items() if name in kept}
    return type("Literal", (base,), {"FUNCTIONS": {}, "FUNCTION_PARSERS": special})


def parse(tokens: list[Token], sql: str, dialect: str) -> exp.Expr:
    # The parser backtracks, and each JOIN without an ON doubles its work. What it discards counts here too.
    parser = _parser_class(dialect)(dialect=dialect, max_nodes=20_000 + 3 * len(tokens))
    try:
        [tree] = parser.parse(tokens, sql)
    except ParseError as error:
        fault = error.errors[0] if error.errors else {}
        if fault.get("description", "").startswith("Maximum"):  # of nodes, or of depth
            raise QueryRefused("the query is nested too deeply, or has too many JOINs without ON") from None
        near = f' near "{fault["highlight"][:40]}", on line {fault["line"]}' if fault.get("highlight") else ""
        raise QueryRefused(f"the query is not valid SQL{near}") from None
    except Exception:  # sqlglot trips over some malformed input
        raise QueryRefused("the query is not valid SQL") from None
    assert tree
    return tree


def require_plain_reading(
    tree: exp.Expr, dialect: str, allowed_tables: Collection[str], extra_functions: Collection[str], rule: str
) -> None:
    """Refuse a statement unless all that is inside it only computes, and reads listed tables."""
    _require_no_effects(tree, dialect, {name.lower() for name in extra_functions}, rule)
    if sum(1 for _ in tree.find_all(exp.CTE)) > MAX_CTES:
        raise QueryRefused(f"the query has more than {MAX_CTES} CTEs")
    for table in dict.fromkeys(tables.read_by(tree, dialect)):
        if not tables.is_listed(table, allowed_tables, dialect):
            raise QueryRefused(f'the table "{table}" may not be read{did_you_mean(table, allowed_tables)}')


def _require_no_effects(tree: exp.Expr, dialect: str, extra_functions: Collection[str], rule: str) -> None:
    for node in islice(tree.walk(), 1, None):
        for kind, cause in _FORBIDDEN_NODES.items():
            if isinstance(node, kind) and not (isinstance(node, exp.PropertyEQ) and dialect != "mysql"):
                raise QueryRefused(f"{rule}, and {cause}")
        if isinstance(node, exp.In) and node.args.get("field"):  # SQLite would read a table of that name
            raise QueryRefused("IN needs a list or a query in parentheses")
        if isinstance(node, exp.Func) and (name := functions.forbidden_name(node, dialect, extra_functions)):
            raise QueryRefused(f"the function {name[:80]}() is not allowed")
        is_attribute = isinstance(node, exp.Dot) or (isinstance(node, exp.Column) and node.table)
        if dialect == "postgres" and is_attribute and functions.could_be_a_call(node.name):
            raise QueryRefused(f'".{node.name}" could call the function of that name, which is not allowed')


def pieces(sql: str, tokens: list[Token], tree: exp.Expr) -> list[str | Parameter]:
    return list(_pieces(sql, tokens, _parameters(tree)))


def _parameters(tree: exp.Expr) -> set[str]:
    placeholders = list(tree.find_all(exp.Placeholder))
    if not all(isinstance(placeholder.this, str) for placeholder in placeholders):
        raise QueryRefused("write a parameter as :name")
    return {placeholder.this for placeholder in placeholders}


def _pieces(sql: str, tokens: list[Token], parameters: set[str]) -> Iterator[str | Parameter]:
    """Split the query into text and parameters, dropping comments, which the database might parse differently."""
    offset, after_colon = tokens[0].start, False
    for before, token, following in zip(tokens[:1] + tokens, tokens, [*tokens[1:], None], strict=False):
        gap, text = sql[offset : token.start], sql[max(offset, token.start) : token.end + 1]
        offset = max(offset, token.end + 1)
        if " " in token.text and Tokenizer.KEYWORDS.get(token.text) == token.token_type:
            text = token.text  # GROUP BY is one token, even with a comment in the middle
        if after_colon:
            yield Parameter(text)
            after_colon = False
            continue
        yield gap if gap.isspace() or not gap else " "
        after_colon = token.token_type == TokenType.COLON and following is not None and following.text in parameters
        after_colon &= before.token_type not in (TokenType.NUMBER, TokenType.VAR) or bool(gap)  # a slice: a[1:n]
        if not after_colon:
            yield text
