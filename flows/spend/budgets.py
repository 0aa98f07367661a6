"""Listing, setting and removing budgets."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from flows.models import Flow
from flows.services import access
from flows.spend import alerts, balances, waits
from flows.spend.balances import Balance
from flows.spend.models import Budget
from flows.spend.schemas import BudgetRequest
from qadra.core import db
from qadra.core.actors import ADMIN, OPERATOR, Actor
from qadra.core.dependents import Dependents
from qadra.core.errors import Invalid, NotFound, did_you_mean
from qadra.core.jsonvalues import clean_text


def listed(actor: Actor) -> list[Balance]:
    """Return the tenant's budgets, its own first. They sum every member's calls, which only operators may see."""
    actor.require(OPERATOR, to="see budgets")
    return balances.of_budgets(list(_of_tenant(actor).order_by("flow_name")))


def with_id(actor: Actor, budget_id: UUID) -> Budget:
    return db.one(_of_tenant(actor).filter(pk=budget_id), "budget")


def named(actor: Actor, flow_name: str | None) -> Budget:
    """Return the budget of the flow with this name, which may have been deleted, or with no name the tenant's."""
    if flow_name == "":  # as from a shell's variable that is not set
        raise Invalid("the flow's name is empty")
    if budget := _of_tenant(actor).filter(flow_name=clean_text(flow_name or "")).first():
        return budget
    if flow_name is None:
        raise NotFound("the tenant has no budget of its own")
    names = _of_tenant(actor).exclude(flow_name="").values_list("flow_name", flat=True)
    raise NotFound(f'the flow "{flow_name}" has no budget{did_you_mean(flow_name, names)}')


def save(actor: Actor, request: BudgetRequest) -> Balance:
    """Add a budget or change its amount, and let the steps go on that it no longer stops."""
    actor.require(ADMIN, to="set a budget")
    with db.writing():
        name, new = request.flow or "", {"usd": request.usd}
        of_flow: dict[str, Any] = {}
        if name and not _of_tenant(actor).filter(flow_name=name).exists():
            flow = access.flow_named(actor, name)
            of_flow = {"flow": flow, "flow_ids": [str(flow.id)]}
        budget, _ = Budget.objects.update_or_create(new, new | of_flow, tenant=actor.tenant, flow_name=name)
        [balance] = balances.of_budgets([budget])
        alerts.raise_due([balance])
    waits.release(actor.tenant.pk)
    return balance


def remove(actor: Actor, budget: Budget) -> None:
    actor.require(ADMIN, to="remove a budget")
    with db.writing():
        _of_tenant(actor).filter(pk=budget.pk).delete()
    waits.release(actor.tenant.pk)


def follow_flow(instance: Flow, **_: Any) -> None:
    """Keep a flow's budget under its present name, and give it the budget of a deleted flow that had that name."""
    found = list(Budget.objects.filter(Q(flow=instance) | Q(flow_name=instance.name), tenant=instance.tenant_id))
    if all(budget.flow_id == instance.id and budget.flow_name == instance.name for budget in found):
        return
    kept, *merged = sorted(found, key=lambda budget: budget.flow_id != instance.id)
    for budget in merged:
        budget.delete()
    kept.flow, kept.flow_name = instance, instance.name
    kept.flow_ids = sorted({str(instance.id)}.union(*(budget.flow_ids for budget in found)))
    kept.save(update_fields=["flow", "flow_name", "flow_ids"])


def dependents(flow: Flow) -> Iterator[Dependents]:
    effect = "Budgets that stay, and pass to the next flow with its name"
    yield Dependents(effect=effect, count=Budget.objects.filter(flow=flow).count())


def _of_tenant(actor: Actor) -> QuerySet[Budget]:
    return Budget.objects.filter(tenant=actor.tenant)
