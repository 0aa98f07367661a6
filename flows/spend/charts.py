"""The geometry of the page's charts. Lengths are percentages, so a chart fits any width and its text stays legible."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from flows.spend.schemas import DaySpend, NamedSpend

MAX_DAY_LABELS = 5
MIN_LENGTH = 0.8
"""The length of the shortest bar, so that a small cost can be told from none."""

Row = TypeVar("Row", bound=NamedSpend)


@dataclass(frozen=True, kw_only=True)
class Column:
    spend: DaySpend
    x: float
    width: float
    height: float
    is_labelled: bool

    @property
    def y(self) -> float:
        return 100 - self.height

    @property
    def middle(self) -> float:
        return self.x + self.width / 2


@dataclass(frozen=True)
class Gridline:
    usd: float
    y: float


@dataclass(frozen=True)
class DayChart:
    columns: list[Column]
    gridlines: list[Gridline]


@dataclass(frozen=True)
class Bar(Generic[Row]):
    spend: Row
    length: float


def by_day(days: Sequence[DaySpend]) -> DayChart:
    most = max(day.usage.known_cost_usd for day in days) or 1
    step = _round_step(most / 4)
    steps = math.ceil(round(most / step, 6))
    slot, every = 100 / len(days), math.ceil(len(days) / MAX_DAY_LABELS)
    width = min(slot * 0.72, 8)
    columns = [
        Column(
            spend=day,
            x=slot * (place + 0.5) - width / 2,
            width=width,
            height=_length(day.usage.known_cost_usd, step * steps),
            is_labelled=place % every == every // 2,
        )
        for place, day in enumerate(days)
    ]
    return DayChart(columns, [Gridline(step * number, 100 - 100 * number / steps) for number in range(steps + 1)])


def bars(rows: Sequence[Row]) -> list[Bar[Row]]:
    most = max((row.usage.known_cost_usd for row in rows), default=0)
    return [Bar(row, _length(row.usage.known_cost_usd, most)) for row in rows]


def _length(cost: float, whole: float) -> float:
    return max(100 * cost / whole, MIN_LENGTH) if cost else 0


def _round_step(least: float) -> float:
    """Return the smallest of 1, 2 and 5 times a power of ten that is no less than this."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
