"""PostgreSQL's catalogue. Its information_schema would leave out materialized views, comments and labels."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from agents.sources.sql.catalogues.records import Column, Table
from agents.sources.sql.sessions import Session

MAX_LABELS_IN_DDL = 200

_KINDS = {"r": "table", "p": "partitioned table", "v": "view", "m": "materialized view", "f": "foreign table"}

_TABLES = """
    SELECT c.oid, n.nspname, c.relname, n.nspname IS DISTINCT FROM current_schema(), c.relkind::text, c.relispartition,
        obj_description(c.oid, 'pg_class')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
        AND has_schema_privilege(n.oid, 'USAGE')"""

_COLUMNS = """
    SELECT a.attrelid, a.attname, a.atttypid, format_type(a.atttypid, a.atttypmod), NOT a.attnotnull,
        pg_get_expr(d.adbin, d.adrelid), a.attidentity::text, a.attgenerated::text, comment.description
    FROM pg_attribute a
    LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
    LEFT JOIN pg_description comment
        ON (comment.classoid, comment.objoid, comment.objsubid) = ('pg_class'::regclass, a.attrelid, a.attnum)
    WHERE a.attrelid = ANY (%s::oid[]) AND a.attnum > 0 AND NOT a.attisdropped
        AND has_column_privilege(a.attrelid, a.attnum, 'SELECT, INSERT, UPDATE')
    ORDER BY a.attrelid, a.attnum"""

# A key to a partitioned table has a further row for each partition, whose parent is on the same table.
_KEYS = """
    SELECT k.conrelid, k.confrelid, own.attname, other.attname
    FROM pg_constraint k
    CROSS JOIN unnest(k.conkey, k.confkey) WITH ORDINALITY AS part (own, other, place)
    JOIN pg_attribute own ON (own.attrelid, own.attnum) = (k.conrelid, part.own)
    LEFT JOIN pg_attribute other ON (other.attrelid, other.attnum) = (k.confrelid, part.other)
    WHERE k.contype IN ('p', 'f') AND k.conrelid = ANY (%s::oid[])
        AND NOT EXISTS (SELECT FROM pg_constraint p WHERE (p.oid, p.conrelid) = (k.conparentid, k.conrelid))
    ORDER BY k.oid, part.place"""

_CHECKS = """
    SELECT conrelid, pg_get_constraintdef(oid, true) FROM pg_constraint
    WHERE contype = 'c' AND conrelid = ANY (%s::oid[]) ORDER BY oid"""

_OWN_TYPES = """
    SELECT t.oid, format_type(t.oid, NULL), t.typtype::text,
        CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.typelem END,
        CASE t.typtype
            WHEN 'e' THEN ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
            WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod) || ARRAY(
                SELECT pg_get_constraintdef(k.oid, true) FROM pg_constraint k WHERE k.contypid = t.oid ORDER BY k.oid)
            WHEN 'c' THEN ARRAY(
                SELECT quote_ident(attname) || ' ' || format_type(atttypid, atttypmod)
                FROM pg_attribute JOIN pg_class c ON c.oid = attrelid AND c.relkind = 'c'
                WHERE attrelid = t.typrelid AND NOT attisdropped ORDER BY attnum)
        END
    FROM pg_type t WHERE t.typnamespace <> 'pg_catalog'::regnamespace"""


class _OwnType(NamedTuple):
    """A type that is not built in."""

    name: str
    kind: str
    inner: int
    """The type of an array's elements, or that a domain is based on."""
    parts: list[str] | None
    """An enum's labels, a domain's base and constraints, or a composite's fields."""


def read(session: Session, allowed: Collection[str]) -> Iterable[Table]:
    found = {
        oid: Table(
            schema=schema,
            name=name,
            is_qualified=is_qualified,
            kind="partition" if is_partition else _KINDS[kind],
            comment=comment,
        )
        for oid, schema, name, is_qualified, kind, is_partition, comment in session.select(_TABLES)
    }
    types, oids = {oid: _OwnType(*rest) for oid, *rest in session.select(_OWN_TYPES)}, [list(found)]
    for oid, name, type_id, type_name, nullable, default, identity, generated, comment in session.select(
        _COLUMNS, oids
    ):
        column = Column(
            name=name,
            type=type_name if type_id in types else _spelt(type_name),
            nullable=nullable,
            default=default or ("IDENTITY" if identity else None),
            generated=bool(generated) or identity == "a",
            comment=comment,
        )
        _add_type(column, type_id, types)
        found[oid].columns.append(column)
    for oid, other, name, other_name in session.select(_KEYS, oids):
        if not other:
            found[oid].primary_key.append(name)
        elif other in found:
            found[oid].references[name] = (found[other].key, other_name)
    for oid, check in session.select(_CHECKS, oids):
        found[oid].checks.append(check)
    return found.values()


def _spelt(built_in: str) -> str:
    """Return a built-in type's name as it is usually written, such as VARCHAR(20)."""
    return built_in.upper().replace("CHARACTER VARYING", "VARCHAR").replace("CHARACTER", "CHAR").replace(",", ", ")


def _add_type(column: Column, type_id: int, types: dict[int, _OwnType]) -> None:
    """Give a column the labels and the definition of its type, through any arrays and domains."""
    while own := types.get(type_id):
        type_id, parts = own.inner, own.parts or []
        if own.kind == "e":
            column.labels = parts
            quoted = ["'{}'".format(label.replace("'", "''")) for label in parts[:MAX_LABELS_IN_DDL]]
            more = f" /* and {len(parts) - len(quoted):,} more */" if len(parts) > len(quoted) else ""
            column.type_definitions.insert(0, f"CREATE TYPE {own.name} AS ENUM ({', '.join(quoted)}{more});")
        elif own.kind == "d":
            column.type_definitions.insert(0, f"CREATE DOMAIN {own.name} AS {' '.join(parts)};")
        elif parts:
            column.type_definitions.insert(0, f"CREATE TYPE {own.name} AS ({', '.join(parts)});")
