"""What depends on a record, for the page that asks before deleting or renaming it. Each app adds what it knows of."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, Literal, Self, TypeVar

from django.db.models import Model
from pydantic import Field

from qadra.core.schemas import ResponseModel

M = TypeVar("M", bound=Model)

Action = Literal["delete", "rename"]

MAX_NAMES = 100


class Dependents(ResponseModel):
    """Things that a deletion or a rename affects in the same way."""

    effect: str = Field(description="What they are, and what happens to them.")
    count: int
    names: list[str] = Field([], description=f"Up to {MAX_NAMES} of them. Some kinds are only counted.")

    @classmethod
    def named(cls, effect: str, things: Iterable[object]) -> Self:
        names = sorted(map(str, things))
        return cls(effect=effect, count=len(names), names=names[:MAX_NAMES])


_finders: dict[type[Model], list[tuple[Callable[[Any], Iterable[Dependents]], bool]]] = defaultdict(list)


def add(model: type[M], finder: Callable[[M], Iterable[Dependents]], *, by_name: bool = False) -> None:
    """Register, from an app's `ready`, a finder for a model's rows. Whoever may delete a row sees what it names.

    With `by_name`, what it finds knows the row by its name, and so is affected by a rename too.
    """
    _finders[model].append((finder, by_name))


def of(row: Model, action: Action = "delete") -> list[Dependents]:
    finders = (finder for finder, by_name in _finders.get(type(row), ()) if by_name or action == "delete")
    return [found for finder in finders for found in finder(row) if found.count]
