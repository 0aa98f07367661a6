"""Telling admins that a budget is nearly or wholly used up: an item in their inbox, and its notice."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.db import IntegrityError
from django.db.models import DateTimeField, Exists, Expression, F, OuterRef, QuerySet, Value
from django.db.models.functions import Cast

from flows.notices import outbox
from flows.spend import balances, money, months
from flows.spend.balances import Balance
from flows.spend.models import Alert
from qadra.core import db
from qadra.core.actors import ADMIN, Actor
from qadra.web.inbox import Item, Source, WaitingRow

PERCENTS = (100, 80)
TEMPLATE = "spend/alert.html"

_RAISED = "SELECT 1 FROM spend_alerts WHERE budget_id = %s AND month = %s AND usd = %s AND percent >= %s"


@dataclass(frozen=True)
class AlertCard:
    alert: Alert
    balance: Balance

    @property
    def text(self) -> str:
        spent, limit = money.usd(self.balance.spent_usd), money.usd(self.alert.usd)
        effect = "Model steps wait" if self.alert.is_at_limit else "At the limit, model steps will wait"
        renewal = " or the month ends" if self.alert.usd else ""
        return f"{spent} of {limit} is spent in {self.alert.month:%B}. {effect} until the budget is raised{renewal}."


def raise_due(found: Iterable[Balance]) -> None:
    """Tell of the highest share that each budget has reached, once for each of its amounts in a month."""
    for balance in found:
        budget, percent = balance.budget, next(filter(balance.has_reached, PERCENTS), None)
        if percent is None or db.sql(_RAISED, budget.id, balance.month, budget.usd, percent):
            continue
        # Another call may have raised it meanwhile, or an admin may have removed the budget.
        with suppress(IntegrityError), db.writing():
            alert = Alert.objects.create(budget=budget, month=balance.month, usd=budget.usd, percent=percent)
            text = AlertCard(alert, balance).text
            outbox.announce(
                alert.id, tenant_id=budget.tenant_id, kind="budget", title=str(alert), text=text, role=ADMIN
            )


class Alerts(Source):
    kind, label, flow_column = "budget", "Budget alerts", "budget__flow_name"

    def searched(self) -> list[str | Expression]:
        return [self.flow_column, Value("monthly budget")]

    def rows(self, actor: Actor) -> QuerySet[Alert]:
        return _current(actor).alias(
            key=F("pk"),
            at=F("created_at"),
            role=Value(ADMIN),
            assignees=Value("[]"),
            expires_at=Cast(Value(None), DateTimeField()),
        )

    def present(self, actor: Actor, ids: Collection[UUID]) -> Iterator[WaitingRow]:
        for alert in Alert.objects.filter(pk__in=ids).select_related("budget"):
            yield WaitingRow(id=alert.id, at=alert.created_at, title=str(alert), flow=alert.budget.flow_name)

    def items(self, actor: Actor, only: Collection[UUID] | None) -> Iterator[Item]:
        rows = _current(actor) if only is None else _current(actor).filter(pk__in=only)
        if not (found := list(rows.select_related("budget").order_by("-created_at"))):
            return
        for alert, balance in zip(found, balances.of_budgets([alert.budget for alert in found]), strict=True):
            yield Item(id=alert.id, created_at=alert.created_at, template=TEMPLATE, subject=AlertCard(alert, balance))


inbox_items = Alerts()


def find(actor: Actor, alert_id: UUID) -> Alert:
    actor.require(ADMIN, to="see or dismiss a budget's alert")
    return db.one(Alert.objects.filter(pk=alert_id, budget__tenant=actor.tenant), "alert")


def dismiss(actor: Actor, alert_id: UUID) -> None:
    """Take an alert out of every admin's inbox."""
    alert = find(actor, alert_id)
    with db.one_write():
        Alert.objects.filter(pk=alert.pk).update(is_dismissed=True)


def _current(actor: Actor) -> QuerySet[Alert]:
    """Return each budget's highest alert for this month and for its present amount, unless that was dismissed."""
    if not actor.holds(ADMIN):
        return Alert.objects.none()
    same = {name: OuterRef(name) for name in ("budget", "month", "usd")}
    overtaken = Exists(Alert.objects.filter(**same, percent__gt=OuterRef("percent")))
    of_month = Alert.objects.filter(budget__tenant=actor.tenant, month=months.current())
    return of_month.filter(~overtaken, usd=F("budget__usd"), is_dismissed=False)
