"""Which tables a statement reads or writes, and whether it may."""

import re
from collections.abc import Collection, Iterator

from sqlglot import exp

_DEFAULT_SCHEMAS = {"sqlite": "main", "postgres": "public"}
_CREDENTIAL_TABLES = {
    *("pg_authid", "pg_shadow", "pg_user_mapping", "pg_user_mappings", "pg_subscription"),
    *("pg_settings", "pg_file_settings", "pg_hba_file_rules", "pg_stat_activity"),
}
_CATALOGUES = {
    "sqlite": re.compile(r"(?:^|\.)sqlite_"),
    "postgres": re.compile(r"(?:^|\.)(?:pg_|information_schema\.)"),
    "mysql": re.compile(r"^(?:mysql|sys|information_schema|performance_schema)\."),
}


def read_by(query: exp.Expr, dialect: str) -> Iterator[str]:
    """Yield each table that a query reads, named as the database resolves it, without the default schema."""
    pending: list[tuple[exp.Expr, frozenset[str]]] = [(query, frozenset())]
    while pending:
        node, ctes = pending.pop()
        # A CTE hides a table only where it is in scope: `WITH t AS (SELECT * FROM t)` reads the real `t`.
        clause = next((child for child in node.iter_expressions() if isinstance(child, exp.With)), None)
        for cte in clause.expressions if clause else ():
            before, ctes = ctes, ctes | {_folded(cte.args["alias"].this, dialect)}
            sees_itself = dialect == "sqlite" or (clause and clause.args.get("recursive"))
            pending.append((cte, ctes if sees_itself else before))
        pending += [(child, ctes) for child in node.iter_expressions() if child is not clause]
        if not isinstance(node, exp.Table) or not node.parts or isinstance(node.this, exp.Func):
            continue
        if len(node.parts) > 1 or _folded(node.parts[0], dialect) not in ctes:
            yield name_of(node, dialect)


def name_of(table: exp.Table, dialect: str) -> str:
    return _without_default_schema(".".join(_folded(part, dialect) for part in table.parts), dialect)


def is_listed(table: str, allowed: Collection[str], dialect: str) -> bool:
    """Return whether a table may be read. With no allowlist, all may but those that hold passwords and settings."""
    if not allowed:
        parts = table.lower().split(".")
        return parts[-1] not in _CREDENTIAL_TABLES and not (dialect == "mysql" and parts[:-1] == ["mysql"])
    if dialect == "sqlite":
        return table.lower() in {_without_default_schema(name.lower(), dialect) for name in allowed}
    return table in {_without_default_schema(name, dialect) for name in allowed}


def is_writable(table: str, allowed: Collection[str], dialect: str) -> bool:
    """Return whether a table may be written. With no allowlist, all may but the database's own catalogues."""
    return is_listed(table, allowed, dialect) and bool(allowed or not _CATALOGUES[dialect].search(table.lower()))


def _folded(name: exp.Expr, dialect: str) -> str:
    ignores_case = dialect == "sqlite" or (dialect == "postgres" and not name.args.get("quoted"))
    # Both fold ASCII letters alone.
    return name.name.encode().lower().decode() if ignores_case else name.name


def _without_default_schema(name: str, dialect: str) -> str:
    return name.removeprefix(f"{_DEFAULT_SCHEMAS[dialect]}.") if dialect in _DEFAULT_SCHEMAS else name
