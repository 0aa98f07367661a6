"""Turning the rows of plain SQL into model instances and back, with what the ORM works out each time done once."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any, Generic, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.base import ModelState

M = TypeVar("M", bound=models.Model)

# A value of its field's type here goes to `db.sql` as it is.
_PLAIN_TYPES: dict[type, type] = {
    models.BigIntegerField: int,
    models.BooleanField: bool,
    models.CharField: str,
    models.DateTimeField: datetime,
    models.FloatField: float,
    models.PositiveIntegerField: int,
    models.TextField: str,
    models.UUIDField: UUID,
}


class Columns(Generic[M]):
    """The columns of a model's table, in one order. Get them from `of`."""

    def __init__(self, model: type[M], without: Sequence[str]) -> None:
        meta: Any = model._meta
        self._model, self._database = model, connections.create_connection(DEFAULT_DB_ALIAS)  # it never connects
        self._fields = [field for field in meta.concrete_fields if field.name not in without]
        self._attributes = [field.attname for field in self._fields]
        self._plain_types = [_PLAIN_TYPES.get(type(getattr(field, "target_field", field))) for field in self._fields]
        self._stamped = [f for f in self._fields if getattr(f, "auto_now", False) or getattr(f, "auto_now_add", False)]
        self._converters = [
            (column.target.attname, convert, column)
            for column in (field.get_col(meta.db_table) for field in self._fields)
            for convert in (*self._database.ops.get_db_converters(column), *column.get_db_converters(self._database))
        ]
        self.count = len(self._fields)
        self.names = ", ".join(f'"{field.column}"' for field in self._fields)
        """The list for an INSERT, or for a SELECT from the one table."""
        self.qualified_names = ", ".join(f'{meta.db_table}."{field.column}"' for field in self._fields)
        """The list for a statement that names other tables too."""
        self.placeholders = ", ".join(["%s"] * self.count)

    def instance(self, row: Sequence[Any], start: int = 0) -> M:
        """Return the instance whose columns begin at this index of a row. No signal is sent."""
        instance, state = self._model.__new__(self._model), ModelState()
        state.adding, state.db = False, DEFAULT_DB_ALIAS
        values = vars(instance)
        values.update(zip(self._attributes, row[start : start + self.count], strict=True), _state=state)
        for attribute, convert, column in self._converters:
            values[attribute] = convert(values[attribute], column, self._database)
        return instance

    def values(self, instance: M) -> list[Any]:
        """Return the parameters that insert an instance. As `save` does, this sets times such as its `created_at`."""
        for field in self._stamped:
            field.pre_save(instance, add=True)
        given = map(vars(instance).__getitem__, self._attributes)
        return [
            value if value is None or type(value) is plain_type else field.get_db_prep_save(value, self._database)
            for value, plain_type, field in zip(given, self._plain_types, self._fields, strict=True)
        ]


_known = cache(Columns)


def of(model: type[M], *, without: tuple[str, ...] = ()) -> Columns[M]:
    """Return a model's columns. An instance loads those that it was read `without` on first use, as after `defer`."""
    return _known(model, without)
