"""The Spend page, and the button of an alert in the inbox."""

from datetime import date, timedelta
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from flows.spend import alerts, budgets, charts, months, reports
from flows.spend.schemas import PeriodParams
from qadra.core.actors import ADMIN, OPERATOR, Actor
from qadra.core.errors import Invalid
from qadra.core.schemas import parse
from qadra.web.pages import page


@page
def spend(request: HttpRequest, actor: Actor) -> HttpResponse:
    given, problem = {name: value for name, value in request.GET.items() if value}, ""
    try:
        report = reports.for_period(actor, parse(PeriodParams, given))
    except Invalid as error:
        report, problem = reports.for_period(actor, PeriodParams()), error.message
    context = {
        "report": report,
        "problem": problem,
        "periods": _periods(),
        "chart": charts.by_day(report.days),
        "days": [day for day in reversed(report.days) if day.usage.total_tokens or day.usage.unpriced_calls],
        "flows": charts.bars(report.flows),
        "models": charts.bars(report.models),
        "members": charts.bars(report.members),
        "sees_all": actor.holds(OPERATOR),
        "is_admin": actor.holds(ADMIN),
        "balances": budgets.listed(actor) if actor.holds(OPERATOR) else [],
    }
    return render(request, "spend/page.html", context, status=400 if problem else 200)


@require_POST
@page
def dismiss_alert(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    alerts.dismiss(actor, id)
    return redirect("inbox")


def _periods() -> list[tuple[str, date, date]]:
    """Return the periods on offer, each with its first and last day."""
    today, before = months.today(), months.current() - timedelta(days=1)
    latest = [(f"{days} days", today - timedelta(days=days - 1), today) for days in (7, 90)]
    return [("This month", months.current(), today), ("Last month", before.replace(day=1), before), *latest]
