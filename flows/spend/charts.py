"""The Spend page's charts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from flows.spend.schemas import DaySpend, NamedSpend
from qadra.web.charts import Axis, Gridline, Slot, length, slots

Row = TypeVar("Row", bound=NamedSpend)


@dataclass(frozen=True)
class Column:
    spend: DaySpend
    slot: Slot
    height: float

    @property
    def y(self) -> float:
        return 100 - self.height


@dataclass(frozen=True)
class DayChart:
    columns: list[Column]
    gridlines: list[Gridline]


@dataclass(frozen=True)
class Bar(Generic[Row]):
    spend: Row
    length: float


def by_day(days: Sequence[DaySpend]) -> DayChart:
    axis = Axis.up_to(max(day.usage.known_cost_usd for day in days))
    placed = zip(days, slots(len(days)), strict=True)
    return DayChart([Column(day, slot, axis.height(day.usage.known_cost_usd)) for day, slot in placed], axis.gridlines)


def bars(rows: Sequence[Row]) -> list[Bar[Row]]:
    most = max((row.usage.known_cost_usd for row in rows), default=0)
    return [Bar(row, length(row.usage.known_cost_usd, most)) for row in rows]
