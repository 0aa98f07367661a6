from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from flows.spend import balances, budgets, money
from flows.spend.models import Budget
from flows.spend.schemas import BudgetRequest
from qadra.core.actors import ADMIN, OPERATOR
from qadra.core.errors import Conflict
from qadra.core.schemas import parse
from qadra.web.admin_site.base import ServiceAdmin


class BudgetForm(forms.ModelForm):
    class Meta:
        help_texts = {
            "flow": "A flow's budget counts its children, and its use as a child.",
            "usd": "At this amount, model steps wait until it is raised or the month ends. 0 stops them all.",
        }

    def validate_unique(self) -> None:
        """Leave this to `save`, whose message also fits the tenant's own budget."""


@admin.register(Budget)
class BudgetAdmin(ServiceAdmin):
    has_history = True
    view_roles = (OPERATOR,)
    change_roles = (ADMIN,)
    form = BudgetForm
    list_display = ["applies_to", "amount"]
    ordering = ["flow_name"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["applies_to", "spent", "usd"] if obj else ["flow", "usd"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["applies_to", "spent"] if obj else []

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        flows = self.get_field_queryset(None, db_field, request).only("name").order_by("name")
        return db_field.formfield(queryset=flows, empty_label="The whole tenant", **kwargs)

    @admin.display(ordering="flow_name")
    def applies_to(self, budget: Budget) -> str:
        return f"{budget.flow_name} (deleted)" if budget.is_orphaned else budget.flow_name or "The whole tenant"

    @admin.display(description="A month", ordering="usd")
    def amount(self, budget: Budget) -> str:
        return money.usd(budget.usd)

    @admin.display(description="Spent this month")
    def spent(self, budget: Budget) -> str:
        return money.usd(balances.of_budgets([budget])[0].spent_usd)

    def save(self, request: HttpRequest, data: dict[str, Any], existing: Budget | None) -> Budget:
        name = existing.flow_name if existing else data["flow"].name if data["flow"] else ""
        if not existing and (other := self.get_queryset(request).filter(flow_name=name).first()):
            raise Conflict(f"{other} has a budget already; change that one")
        return budgets.save(
            self.actor(request), parse(BudgetRequest, {"usd": data["usd"], "flow": name or None})
        ).budget

    def delete_model(self, request: HttpRequest, obj: Budget) -> None:
        budgets.remove(self.actor(request), obj)
