"""Kinds of connection as another package would offer them, by its entry points."""

from typing import Annotated, Literal

import pytest
from django.db import connection as database
from pydantic import Field

from qadra.connections import kinds
from qadra.core.errors import Invalid

PREPARED, STORED = [], {}


class LedgerOptions(kinds.ConnectionOptions):
    sender: str = Field(alias="from", description="Such as Ann <ann@example.com>, 100% of the time.")
    chart: Annotated[str, kinds.DOCUMENT] | None = Field(None, exclude=True)
    pages: int = Field(10, ge=1)
    version: Literal[1, 2] = 1
    books: list[str] = []
    strict: bool = True
    approve_writes: bool = False


class QueueOptions(kinds.ConnectionOptions):
    books: bool = False


def prepare(client, options):
    PREPARED.append({"in_transaction": database.in_atomic_block, "is_trusted": client.connection.is_trusted})
    if options.chart == "bad":
        raise Invalid(f"the chart is bad, at {client.credentials.url}")
    return lambda saved: options.chart and STORED.update({saved.name: options.chart})


async def fail(client):
    raise RuntimeError(f"refused {client.credentials.url}")


LEDGER = kinds.ConnectionKind(
    name="ledger",
    label="Ledger",
    example_url="ledger://books.example",
    schemes=["ledger"],
    options=LedgerOptions,
    prepare=prepare,
    test=fail,
)
QUEUE = kinds.ConnectionKind(name="queue", label="Queue", example_url="https://queue.example", options=QueueOptions)


@pytest.fixture
def package(tmp_path, monkeypatch):
    (about := tmp_path / "ledgers-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: ledgers\nVersion: 1\n")
    points = f"[{kinds.ENTRY_POINT_GROUP}]\nledger = {__name__}:LEDGER\nqueue = {__name__}:QUEUE\n"
    (about / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    for forget in (PREPARED.clear, STORED.clear, kinds.every.cache_clear):
        forget()
    yield
    monkeypatch.undo()
    kinds.every.cache_clear()
