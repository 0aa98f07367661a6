"""Which tables a query reads, and whether it may."""

from collections.abc import Collection, Iterator

from sqlglot import exp

_DEFAULT_SCHEMAS = {"sqlite": "main", "postgres": "public"}
_CREDENTIAL_TABLES = {
    *("pg_authid", "pg_shadow", "pg_user_mapping", "pg_user_mappings", "pg_subscription"),
    *("pg_settings", "pg_file_settings", "pg_hba_file_rules", "pg_stat_activity"),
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
        if isinstance(node, exp.Table) and node.parts and not isinstance(node.this, exp.Func):
            parts = [_folded(part, dialect) for part in node.parts]
            if len(parts) > 1 or parts[0] not in ctes:
                yield _without_default_schema(".".join(parts), dialect)


def is_listed(table: str, allowed: Collection[str], dialect: str) -> bool:
    """Return whether a table may be read. With no allowlist, all may but those that hold passwords and settings."""
    if not allowed:
        parts = table.lower().split(".")
        return parts[-1] not in _CREDENTIAL_TABLES and not (dialect == "mysql" and parts[:-1] == ["mysql"])
    if dialect == "sqlite":
        return table.lower() in {_without_default_schema(name.lower(), dialect) for name in allowed}
    return table in {_without_default_schema(name, dialect) for name in allowed}


def _folded(name: exp.Expr, dialect: str) -> str:
    ignores_case = dialect == "sqlite" or (dialect == "postgres" and not name.args.get("quoted"))
    # Both fold ASCII letters alone.
    return name.name.encode().lower().decode() if ignores_case else name.name


def _without_default_schema(name: str, dialect: str) -> str:
    return name.removeprefix(f"{_DEFAULT_SCHEMAS[dialect]}.") if dialect in _DEFAULT_SCHEMAS else name
