"""The geometry that charts share. Lengths are percentages, so a chart fits any width and its text stays legible."""

import math
from dataclasses import dataclass
from typing import Self

MAX_LABELS = 5
MIN_LENGTH = 0.8
"""The length of the shortest bar, so that a small amount can be told from none."""


@dataclass(frozen=True, kw_only=True)
class Slot:
    """The place of one column."""

    x: float
    width: float
    is_labelled: bool

    @property
    def middle(self) -> float:
        return self.x + self.width / 2


@dataclass(frozen=True)
class Gridline:
    value: float
    y: float


@dataclass(frozen=True)
class Axis:
    """A vertical axis from zero, with gridlines at round values."""

    step: float
    steps: int

    @classmethod
    def up_to(cls, most: float, *, unit: float = 1, least_step: float = 0) -> Self:
        """Return an axis that reaches `most`. Its step is 1, 2 or 5 times a power of ten of the unit."""
        most = most or unit
        least = max(most / 4, least_step) / unit
        power = 10.0 ** math.floor(math.log10(least))
        step = unit * next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        return cls(step, math.ceil(round(most / step, 6)))

    @property
    def gridlines(self) -> list[Gridline]:
        return [Gridline(self.step * number, 100 - 100 * number / self.steps) for number in range(self.steps + 1)]

    def height(self, value: float) -> float:
        return length(value, self.step * self.steps)


def slots(count: int) -> list[Slot]:
    share, every = 100 / count, math.ceil(count / MAX_LABELS)
    width = min(share * 0.72, 8)
    return [
        Slot(x=share * (place + 0.5) - width / 2, width=width, is_labelled=place % every == every // 2)
        for place in range(count)
    ]


def length(amount: float, whole: float) -> float:
    return max(100 * amount / whole, MIN_LENGTH) if amount else 0
