"""Reading rows that may be large a few at a time, so that memory holds one part of a list and never all of it."""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import add
from typing import Any, TypeVar

from django.db.models import BigIntegerField, Expression, Func, Model, QuerySet
from django.db.models.functions import Coalesce

M = TypeVar("M", bound=Model)

PART_BYTES = 1024 * 1024
"""A part holds no more than this, unless one row alone does."""


class _StoredBytes(Func):
    """The size of a text, which PostgreSQL gives without reading it."""

    function, output_field = "OCTET_LENGTH", BigIntegerField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="LENGTH(CAST(%(expressions)s AS BLOB))", **context)


def size_of(*columns: str) -> Expression:
    """Return an expression for the bytes in these columns of text or JSON."""
    sizes: list[Expression] = [Coalesce(_StoredBytes(column), 0, output_field=BigIntegerField()) for column in columns]
    return reduce(add, sizes)


def read(source: QuerySet[M], sizes: Iterable[tuple[Any, int]]) -> Iterator[list[M]]:
    """Yield the rows that have these keys and sizes, in that order, in parts. One that has gone is left out.

    `source` says how to load them. Give it no filter, or SQLite may prefer that filter's index to the keys.
    """
    for keys in _grouped(sizes):
        found = source.in_bulk(keys)
        yield [found[key] for key in keys if key in found]


def _grouped(sizes: Iterable[tuple[Any, int]]) -> Iterator[list[Any]]:
    keys: list[Any] = []
    total = 0
    for key, size in sizes:
        if keys and total + size > PART_BYTES:
            yield keys
            keys, total = [], 0
        keys.append(key)
        total += size
    if keys:
        yield keys
