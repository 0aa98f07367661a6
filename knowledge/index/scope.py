"""The passages that one search covers. Each index applies this as it ranks, so a small part loses no recall."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from knowledge.models import Audience, Passage


@dataclass(frozen=True)
class Scope:
    audiences: Sequence[Audience]
    only: QuerySet[Passage] | None = None
    """If set, the only passages of those audiences that count. It must match some."""

    @property
    def audience_ids(self) -> list[int]:
        return [audience.id for audience in self.audiences]

    def condition(self, column: str) -> tuple[str, Sequence[Any]]:
        """Return the SQL that applies `only` to a column of passage ids, to append to a WHERE, and its parameters."""
        if self.only is None:
            return "", ()
        statement, parameters = self.only.values("id").query.sql_with_params()
        return f" AND {column} IN ({statement})", parameters
