from datetime import timedelta
from importlib import import_module
from uuid import UUID

import pytest
from django.apps import apps
from django.db import OperationalError

from flows.models import Execution
from flows.spend import ledger, months
from flows.spend.models import DailyTotal
from qadra.llm import metering
from qadra.llm.usage import Usage
from tests.agents.conftest import ask, own  # noqa: F401
from tests.graphs import line, node
from tests.pages.conftest import visit
from tests.production.test_query_counts import statements
from tests.services import eventually
from tests.spend.conftest import GPT, LLM, ONE_CALL, calls_by, limit, qadra


def test_every_call_counts_once_by_day_flow_model_and_member(operator, user, own, model):  # noqa: F811
    own()
    operator.save(line(LLM), name="child")
    inline = node("Map", items="[1, 2, 3]", flow=line(LLM, node("SubFlow", flow="child")))
    operator.run(operator.save(line(LLM, inline), name="parent"))
    ask(user, "helper")
    user.post(f"/conversations/{user.post('/conversations')['id']}/messages", {"content": "Hello"})
    model.replies = ['{"label": "SUPPORTED"}']
    user.post("/knowledge/claims", {"claims": ["It is so."], "evidence": ["It is so."]})
    report = operator.get("/spend")
    assert calls_by(report, "flows") == {"parent": 4, "child": 3, "Agent helper": 1, "Agent assistant": 1, None: 1}
    assert calls_by(report, "members") == {"olive": 7, "uma": 3}
    assert [(name.endswith(":gpt-4o"), calls) for name, calls in calls_by(report, "models").items()] == [(True, 10)]
    assert report["usage"]["cost_usd"] == pytest.approx(len(model.requests) * ONE_CALL)
    assert report["days"][-1] == {"day": str(months.today()), "usage": report["usage"]}


def test_a_member_sees_their_own_spend_and_an_operator_the_tenants(operator, user, outsider):
    flow = operator.save(line(LLM))
    for api in (operator, user):
        api.run(flow)
    seen = [calls_by(api.get("/spend"), "members") for api in (user, operator, outsider)]
    assert seen == [{"uma": 1}, {"olive": 1, "uma": 1}, {}]
    assert "olive" not in visit(user).get("/spend/").words


def test_spend_outlives_retention_its_flow_and_its_member(admin, user):
    user.run(flow := admin.save(line(LLM), name="gone"))
    assert qadra("prune", "--days", 1e-9)[0] == 0
    admin.call("DELETE", f"/flows/{flow['id']}")
    user.user.delete()
    report = admin.get("/spend")
    assert (calls_by(report, "flows"), calls_by(report, "members")) == ({"gone": 1}, {"uma": 1})
    assert report["flows"][0]["is_deleted"]
    assert limit(admin, 1)["is_used_up"]


def test_the_migration_brings_in_what_executions_and_runs_have_spent_once(admin, user, own):  # noqa: F811
    own()
    admin.save(line(LLM, node("Agent", prompt="Hi", agent="helper")), name="child")
    admin.run(admin.save(line(node("Map", items="[1, 2]", flow=line(LLM, node("SubFlow", flow="child")))), name="top"))
    ask(user, "helper")
    Execution.objects.filter(pk=ask(user, "helper")["id"]).delete()
    recorded = admin.get("/spend")
    DailyTotal.objects.all().delete()
    import_module("flows.spend.migrations.0002_earlier_spend").fill_ledger(apps, None)
    assert admin.get("/spend") == recorded | {"models": [{"name": None, "usage": recorded["usage"]}]}
    assert limit(admin, 9, "top")["spent_usd"] == pytest.approx(6 * ONE_CALL)


def test_with_no_budget_the_meter_takes_one_statement_before_a_call_and_one_after(operator):
    execution = operator.run(line(LLM))
    spender = metering.Spender(
        tenant_id=operator.tenant.pk, user_id=operator.user.pk, execution_id=UUID(execution["id"])
    )
    metering.meter.record(spender, {GPT: Usage(1)})
    with statements() as sent:
        assert metering.meter.used_up(spender) is None
        assert metering.meter.record(spender, {GPT: Usage(1), "its fallback": Usage(2)})
    assert len([sql for sql in sent if sql != "BEGIN IMMEDIATE"]) == 2
    assert operator.get("/spend")["usage"]["input_tokens"] == 15


def test_a_reply_and_its_cost_outlast_a_failure_to_write_the_ledger(operator, monkeypatch):
    write, failures = ledger._write, [OperationalError("the database is away")] * 2

    def flaky(charge):
        if failures:
            raise failures.pop()
        return write(charge)

    monkeypatch.setattr(ledger, "_write", flaky)
    monkeypatch.setattr(ledger, "RETRY_SECONDS", 0.01)
    assert operator.run(line(LLM))["state"]["n1"] == "A reply from the model."
    assert eventually(lambda: calls_by(operator.get("/spend"), "members")) == {"olive": 1}


def test_the_page_shows_budgets_and_each_breakdown_and_never_calls_an_unpriced_call_free(admin):
    admin.run(admin.save(line(LLM, node("LLM", prompt="Hi", model="ollama:llama3.2")), name="<b>Triage</b>"))
    limit(admin, 4)
    response = visit(admin).get("/spend/")
    words = {part["id"]: " ".join(part.get_text(" ").split()) for part in response.page.select("section[id]")}
    assert "The whole tenant 25% $0.000097 + 1 with no price $0.00039" in words["budgets"]
    assert "1 call has no price" in words["by-day"]
    assert "nothing against a budget" in words["by-day"]
    assert "<b>Triage</b> 36 $0.000097 + 1 with no price" in words["by-flow"]
    assert "ollama:llama3.2 18 No price 1 call" in words["by-model"]
    assert "ada 36" in words["by-member"]
    assert len(response.page.select(".chart rect")) == 1
    assert response.page.select(".topbar a[aria-current]")[0].text == "Spend"
    assert not response.page.select("[style], main script")


def test_a_period_holds_only_its_own_days_and_a_bad_one_is_explained(operator):
    operator.run(line(LLM))
    DailyTotal.objects.update(day=months.current() - timedelta(days=1))
    browser = visit(operator)
    empty = browser.get("/spend/")
    assert "Nothing was spent" in empty.words
    assert "18 tokens" in browser.get(f"/spend/{empty.page.find('a', string='Last month')['href']}").words
    for query, cause in {
        "since=soon": "valid date",
        "since=2026-02-02&until=2026-02-01": "after its last",
        "since=0001-01-01&until=9999-12-31": "the limit is 366",
    }.items():
        assert cause in operator.get(f"/spend?{query}", expect=400)["message"]
        assert cause in browser.get(f"/spend/?{query}").words
