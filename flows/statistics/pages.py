from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from flows.services import access
from flows.statistics import charts, report
from flows.statistics.schemas import StatisticsParams
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Invalid
from qadra.core.schemas import parse
from qadra.web.charts import length
from qadra.web.pages import page

PERIODS = {1: "24 hours", 7: "7 days", 30: "30 days", 90: "90 days"}


@page
def statistics(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    flow, problem = access.flow(actor, id), ""
    try:
        params = parse(StatisticsParams, {name: value for name, value in request.GET.items() if value})
    except Invalid as error:
        params, problem = StatisticsParams(), error.message
    figures = report.for_flow(actor, flow, params)
    working = sum(node.working_seconds for node in figures.sample.nodes)
    context = {
        "flow": flow,
        "report": figures,
        "problem": problem,
        "days": params.days,
        "periods": PERIODS,
        "charts": charts.of(figures),
        "outcomes": charts.parts(figures, figures.total),
        "list_url": charts.list_url(figures, figures.total),
        "nodes": [(node, length(node.working_seconds, working)) for node in figures.sample.nodes],
        "sees_all": actor.holds(OPERATOR),
    }
    return render(request, "statistics/page.html", context, status=400 if problem else 200)
