"""Budgets and spend as the API and `--json` take and show them."""

from datetime import date, datetime
from typing import Annotated, Any, Self
from uuid import UUID

from pydantic import AfterValidator, BeforeValidator, Field

from flows.services.schemas import UsageResponse
from flows.spend.balances import Balance
from qadra.core.jsonvalues import clean_text
from qadra.core.schemas import RequestModel, ResponseModel, StrictRequestModel

MIN_USD, MAX_USD = 0.000001, 1_000_000_000


def _amount(value: Any) -> float:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not (is_number and (value == 0 or MIN_USD <= value <= MAX_USD)):  # NaN fails every comparison
        raise ValueError(f"must be a number of US dollars: 0, or from {MIN_USD:f} to {MAX_USD:,}")
    return abs(float(value))


class BudgetRequest(StrictRequestModel):
    usd: Annotated[float, BeforeValidator(_amount)] = Field(description="US dollars a month. 0 stops every model call.")
    flow: Annotated[str, Field(min_length=1), AfterValidator(clean_text)] | None = Field(
        None, description="A flow's name. Without it, the budget is the whole tenant's."
    )


class BudgetResponse(ResponseModel):
    id: UUID
    flow: str | None = Field(description="The flow's name. Null for the whole tenant's budget.")
    flow_id: UUID | None = Field(description="Null also if the flow has been deleted.")
    usd: float
    spent_usd: float = Field(description="This month, by the calls that have a price.")
    unpriced_calls: int = Field(description="This month. They count as nothing against the budget.")
    is_used_up: bool
    renews_at: datetime

    @classmethod
    def of(cls, balance: Balance) -> Self:
        budget = balance.budget
        spent = {name: getattr(balance, name) for name in ("spent_usd", "unpriced_calls", "is_used_up", "renews_at")}
        return cls(id=budget.id, flow=budget.flow_name or None, flow_id=budget.flow_id, usd=budget.usd, **spent)


class PeriodParams(RequestModel):
    since: date | None = Field(None, description="The first day, in UTC. By default, the first of `until`'s month.")
    until: date | None = Field(None, description="The last day. By default, today.")


class DaySpend(ResponseModel):
    day: date
    usage: UsageResponse


class NamedSpend(ResponseModel):
    name: str | None = Field(description="Null for calls outside any flow, and for a model that was not recorded.")
    usage: UsageResponse


class FlowSpend(NamedSpend):
    flow_id: UUID | None = Field(description="Null for an agent, a flow from a file, and a flow that has been deleted.")
    is_deleted: bool


class SpendReport(ResponseModel):
    """Each list adds up to `usage`. All but `days` have the dearest first."""

    since: date
    until: date
    usage: UsageResponse
    days: list[DaySpend]
    flows: list[FlowSpend]
    models: list[NamedSpend]
    members: list[NamedSpend]
