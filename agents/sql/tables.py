"""Which tables a query reads, and whether it may."""

from collections.abc import Collection, Iterator

from sqlglot import exp

_DEFAULT_SCHEMAS = {"sqlite": "main", "postgres": "public"}
_OF_CREDENTIALS = {
    *("pg_authid", "pg_shadow", "pg_user_mapping", "pg_user_mappings", "pg_subscription"),
    *("pg_settings", "pg_file_settings", "pg_hba_file_rules", "pg_stat_activity"),
}


def read_by(query: exp.Expr, dialect: str) -> Iterator[str]:
    """Each table's name as the database will take it, with its schema unless that is the default one."""
    for node in query.find_all(exp.Table):
        if isinstance(node.this, exp.Func) or not node.parts:
            continue  # a function, which is judged as one
        parts = [_folded(part, dialect) for part in node.parts]
        if len(parts) > 1 or not _names_a_cte(node, parts[0], dialect):
            yield _shortest(".".join(parts), dialect)


def is_listed(table: str, allowed: Collection[str], dialect: str) -> bool:
    """With no allowlist, any table but those where the server keeps passwords and settings."""
    if not allowed:
        parts = table.lower().split(".")
        return parts[-1] not in _OF_CREDENTIALS and not (dialect == "mysql" and parts[:-1] == ["mysql"])
    if dialect == "sqlite":
        return table.lower() in {_shortest(name.lower(), dialect) for name in allowed}
    return table in {_shortest(name, dialect) for name in allowed}


def _names_a_cte(node: exp.Expr, name: str, dialect: str) -> bool:
    """A CTE hides a table only where it is in scope: `WITH t AS (SELECT * FROM t)` reads the real `t`."""
    while parent := node.parent:
        if isinstance(parent, exp.With) and isinstance(node, exp.CTE):
            sees_itself = bool(parent.args.get("recursive")) or dialect == "sqlite"
            visible = parent.expressions[: (node.index or 0) + sees_itself]
        else:
            visible = [] if isinstance(node, exp.With) else getattr(parent, "ctes", [])
        if any(_folded(cte.args["alias"].this, dialect) == name for cte in visible):
            return True
        node = parent
    return False


def _folded(name: exp.Expr, dialect: str) -> str:
    ignores_case = dialect == "sqlite" or (dialect == "postgres" and not name.args.get("quoted"))
    # Both fold ASCII letters alone.
    return name.name.encode().lower().decode() if ignores_case else name.name


def _shortest(name: str, dialect: str) -> str:
    return name.removeprefix(f"{_DEFAULT_SCHEMAS[dialect]}.") if dialect in _DEFAULT_SCHEMAS else name
