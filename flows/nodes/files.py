"""Nodes that read a table from a file, and that make a file."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Self

from pydantic import Field, model_validator

from flows import signals
from flows.files import isolation, tables, writing
from flows.files.columns import ColumnType
from flows.files.dates import DateOrder
from flows.files.numbers import DecimalMark
from flows.files.text import UnreadableFile
from flows.graph.templates import Expression, InputKey, Integer, Text
from flows.nodes.contract import Done, Node, Step
from qadra.core import db, storage
from qadra.core.errors import Invalid
from qadra.core.models import Tenant
from qadra.core.storage import StoredFile


class ReadTable(Node):
    """Reads the rows of a CSV file or a spreadsheet.

    It finds the header below any title. A code such as `00123` stays text, a date becomes `2030-01-31`, and an empty
    cell is null. Where the file could mean two things, it fails and names the option to set.
    """

    category = "Data"
    keywords = ("csv", "excel", "xlsx", "spreadsheet", "file")
    headline = ("file",)
    result = "`{columns, rows}`, each row an object"

    file: InputKey = Field(description="The key of state that holds a file.")
    sheet: Text | None = Field(None, description="Its name. By default, the first that shows a table.")
    encoding: Text = Field(Text(""), description="Of a CSV file that is not UTF-8, such as `cp1252`.")
    header_row: Integer | None = Field(None, description="The number of the row that names the columns, from 1.")
    types: dict[str, ColumnType] = Field({}, description="By a column's name: `text`, `number` or `date`.")
    decimal: DecimalMark | None = Field(None, description="The decimal mark, if the file does not show it.")
    date_order: DateOrder | None = Field(None, description="How to read 01/02/2030, if the file does not show it.")

    def run(self, step: Step) -> Awaitable[Done]:
        context, scope = step.context, step.scope
        file = storage.readable(context.actor(), self.file.evaluate(scope), execution_id=context.execution_id)
        signals.outside_read.send(type(self), root_id=context.root_id, what="an uploaded file")
        options = tables.TableOptions(
            sheet=self.sheet.render(scope) if self.sheet else None,
            encoding=self.encoding.render(scope),
            header_row=self.header_row.render(scope) if self.header_row else None,
            types=self.types,
            decimal=self.decimal,
            date_order=self.date_order,
            max_bytes=scope.rails.state_bytes,
        )
        return _read(step, file, options)


async def _read(step: Step, file: StoredFile, options: tables.TableOptions) -> Done:
    content = await asyncio.to_thread(file.content)
    try:
        table = await isolation.run(partial(tables.read, file.name, content, options))
    except UnreadableFile as error:
        raise UnreadableFile(f"{file.name}: {error.message}") from None
    notes = table.pop("notes")
    return step.done(table, note="; ".join(notes[:10]) or None)


class WriteFile(Node):
    """Makes a CSV, XLSX, JSON or text file.

    The name's suffix gives the format. Whoever may see the execution's state can download the file, and it is deleted
    with the execution. A cell that starts with `=` stays text.
    """

    category = "Data"
    keywords = ("csv", "excel", "xlsx", "spreadsheet", "report", "export", "save")
    headline = ("name",)
    result = "the file: `{id, name, size, content_type}`"

    name: Text = Field(description="Such as `report.xlsx`.")
    rows: Expression | None = Field(None, description="A list of objects, for a .csv, .tsv, .xlsx or .json file.")
    columns: list[str] = Field([], description="The keys to write, in order. By default, all that the rows have.")
    text: Text | None = Field(None, description="Or the file's text.", json_schema_extra={"x-widget": "multiline"})

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if (self.rows is None) == (self.text is None):
            raise ValueError('it needs either "rows" or "text"')
        try:
            if self.name.is_literal:
                writing.check_suffix(self.name.source, has_rows=bool(self.rows))
        except Invalid as error:
            raise ValueError(error.message) from None
        return self

    def run(self, step: Step) -> Awaitable[Done]:
        name = re.sub(r"[/\\\x00-\x1f]", "_", self.name.render(step.scope).strip())
        if not name:
            raise Invalid('"name" is empty')
        writing.check_suffix(name, has_rows=bool(self.rows))
        if self.rows:
            write = partial(writing.from_rows, name, self.rows.as_list(step.scope), self.columns)
            return db.off_loop(_store)(step, name, write)
        assert self.text
        return db.off_loop(_store)(step, name, self.text.render(step.scope).encode)


def _store(step: Step, name: str, write: Callable[[], bytes]) -> Done:
    tenant = Tenant.objects.get(pk=step.context.tenant_id)
    return step.done(storage.store_for_execution(tenant, step.context.root_id, name, write()).reference())
