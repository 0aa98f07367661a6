"""How much of each budget has been spent this month. It is summed from the ledger, so the two cannot disagree."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from uuid import UUID

from flows.spend import accounts, months
from flows.spend.models import Budget
from qadra.core import db
from qadra.llm.metering import Spender, UsedUpBudget
from qadra.llm.usage import dollars

_BUDGETS = "SELECT id, flow_name, flow_ids, usd FROM spend_budgets WHERE tenant_id = %s ORDER BY flow_name"
_SPENT = (
    "SELECT flow_ids, sum(known_cost_usd), sum(unpriced_calls) FROM spend_totals "
    "WHERE tenant_id = %s AND day >= %s GROUP BY flow_ids"
)


@dataclass(frozen=True, kw_only=True)
class Balance:
    budget: Budget
    month: date
    spent_usd: float
    unpriced_calls: int

    def has_reached(self, percent: int) -> bool:
        return self.spent_usd >= dollars(self.budget.usd * percent / 100)

    @property
    def is_used_up(self) -> bool:
        return self.has_reached(100)

    @property
    def percent(self) -> int:
        """The share that is spent, rounded down, and no more than 100."""
        return 100 if self.is_used_up else min(int(round(100 * self.spent_usd / self.budget.usd, 6)), 99)

    @property
    def renews_at(self) -> datetime:
        return months.end_of(self.month)


def of_budgets(budgets: Sequence[Budget]) -> list[Balance]:
    """Return the balance of each of these budgets of one tenant, in one query."""
    if not budgets:
        return []
    month = months.current()
    totals = [(flow_ids.split(), *sums) for flow_ids, *sums in db.sql(_SPENT, budgets[0].tenant_id, month)]
    balances = []
    for budget in budgets:
        covered = [(cost, calls) for flow_ids, cost, calls in totals if _covers(budget, flow_ids)]
        spent, unpriced = dollars(sum(cost for cost, _ in covered)), int(sum(calls for _, calls in covered))
        balances.append(Balance(budget=budget, month=month, spent_usd=spent, unpriced_calls=unpriced))
    return balances


def of_spender(spender: Spender) -> list[Balance]:
    """Return the balances of the budgets that apply to a spender, the tenant's first. With none, it takes one query."""
    budgets = [
        Budget(id=UUID(str(id)), tenant_id=spender.tenant_id, flow_name=name, flow_ids=json.loads(flow_ids), usd=usd)
        for id, name, flow_ids, usd in db.sql(_BUDGETS, spender.tenant_id)
    ]
    flow_ids = accounts.of(spender).flow_ids if any(budget.flow_name for budget in budgets) else ()
    return of_budgets([budget for budget in budgets if _covers(budget, flow_ids)])


def first_used_up(balances: Sequence[Balance]) -> UsedUpBudget | None:
    """Describe the first budget that is used up. The words hold no amount, which not every member may see."""
    if (balance := next((balance for balance in balances if balance.is_used_up), None)) is None:
        return None
    renewal = f", or on 1 {balance.renews_at:%B} (UTC)" if balance.budget.usd else ""
    cause = f"The monthly budget of {balance.budget} is used up."
    remedy = f"Models can be called again when an admin raises it{renewal}."
    return UsedUpBudget(message=f"{cause} {remedy}", renews_at=balance.renews_at)


def _covers(budget: Budget, flow_ids: Collection[str]) -> bool:
    return not budget.flow_name or any(flow_id in flow_ids for flow_id in budget.flow_ids)
