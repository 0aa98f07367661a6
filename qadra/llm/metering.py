"""The seam between model calls and the record of spend, which `flows.spend` keeps."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from qadra.core.actors import Actor
from qadra.llm.usage import Usage


@dataclass(frozen=True, kw_only=True)
class Spender:
    """On whose account a model is called."""

    tenant_id: UUID
    user_id: int | None
    execution_id: UUID | None = None

    @classmethod
    def of(cls, actor: Actor) -> "Spender":
        return cls(tenant_id=actor.tenant.pk, user_id=actor.user.pk if actor.user else None)


@dataclass(frozen=True, kw_only=True)
class UsedUpBudget:
    message: str
    """Which budget is used up, and what can be done. Any member may be shown it."""
    renews_at: datetime


class Meter:
    """Counts spend against budgets. Its methods use the database, and those of this base class do nothing."""

    def used_up(self, spender: Spender) -> UsedUpBudget | None:
        """Return a budget that allows this spender no more calls, if there is one."""
        return None

    def record(self, spender: Spender, usages: Mapping[str, Usage]) -> bool:
        """Add what each of these models has used. Return whether the spender's budgets allow another call."""
        return True


meter = Meter()
