"""What depends on a record, for the page that asks before deleting it. Each app adds what it knows of."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

from django.db.models import Model
from pydantic import Field

from qadra.core.schemas import ResponseModel

M = TypeVar("M", bound=Model)

MAX_NAMES = 100


class Dependents(ResponseModel):
    """Things that a deletion affects in the same way."""

    effect: str = Field(description="What they are, and what happens to them.")
    count: int
    names: list[str] = Field([], description=f"Up to {MAX_NAMES} of them. Some kinds are only counted.")

    @classmethod
    def named(cls, effect: str, things: Iterable[object]) -> Self:
        names = sorted(map(str, things))
        return cls(effect=effect, count=len(names), names=names[:MAX_NAMES])


_finders: dict[type[Model], list[Callable[[Any], Iterable[Dependents]]]] = defaultdict(list)


def add(model: type[M], finder: Callable[[M], Iterable[Dependents]]) -> None:
    """Register, from an app's `ready`, a finder for a model's rows. Whoever may delete a row sees what it names."""
    _finders[model].append(finder)


def of(row: Model) -> list[Dependents]:
    return [found for finder in _finders.get(type(row), ()) for found in finder(row) if found.count]
