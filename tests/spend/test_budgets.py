import json

import pytest

from qadra.core.models import AuditEntry
from tests.graphs import line, node
from tests.notices.conftest import mail, member, settled  # noqa: F401
from tests.pages.conftest import visit
from tests.services import eventually
from tests.spend.conftest import LLM, ONE_CALL, ended, limit, qadra


def test_the_command_sets_lists_and_removes_budgets_and_each_change_is_audited(operator):
    operator.run(operator.save(line(LLM), name="triage"))
    assert "is $50.00 a month" in qadra("budget", "set", "--usd", 50)[1]
    assert "so model steps wait" in qadra("budget", "set", "--usd", 0, "--flow", "triage")[1]
    qadra("budget", "set", "--usd", 5, "--flow", "triage")
    assert 'the flow "triage"  $5.00' in qadra("budget", "list")[1]
    assert qadra("budget", "remove") == (0, "Removed the budget of the whole tenant.\n")
    [left] = json.loads(qadra("budget", "list", "--json")[1])["results"]
    assert (left["flow"], left["usd"], left["spent_usd"]) == ("triage", 5, ONE_CALL)
    entries = AuditEntry.objects.filter(kind="budget").order_by("created_at")
    assert [entry.action for entry in entries] == ["added", "added", "changed", "deleted"]
    assert (entries[2].who, entries[2].changes) == ("command line", {"usd": ["0.0", "5.0"]})


def test_a_bad_amount_or_flow_is_refused_with_the_cause(admin):
    admin.save(line(), name="triage")
    for amount in ("-1", "nan", "inf", "1e300"):
        code, printed = qadra("budget", "set", f"--usd={amount}")
        assert (code, '"usd" must be a number of US dollars' in printed) == (2, True)
    for amount in (-1, True, "5", None, 10**400):
        admin.post("/budgets", {"usd": amount}, expect=400)
    assert 'did you mean "triage"' in qadra("budget", "set", "--usd", 1, "--flow", "triag")[1]
    assert "has no budget" in qadra("budget", "remove", "--flow", "triage")[1]
    assert [qadra("budget", *action, "--flow", "")[0] for action in (["set", "--usd", 1], ["remove"])] == [2, 2]
    assert admin.get("/budgets")["results"] == []


def test_an_admin_adds_raises_and_removes_a_budget_in_the_admin_and_steps_go_on(admin, outsider):
    flow, browser, add = admin.save(line(LLM, LLM), name="triage"), visit(admin), "/admin/spend/budget/add/"
    theirs = outsider.save(line())["id"]
    assert "must be a number of US dollars" in browser.submit(add, browser.fill(add, usd="-1")).words
    assert "valid choice" in browser.submit(add, browser.fill(add, usd="1", flow=theirs)).words
    browser.submit(add, browser.fill(add, usd="0", flow=flow["id"]))
    assert "has a budget already" in browser.submit(add, browser.fill(add, usd="9", flow=flow["id"])).words
    execution, one = admin.run(flow), f"/admin/spend/budget/{admin.get('/budgets')['results'][0]['id']}"
    browser.submit(f"{one}/change/", browser.fill(f"{one}/change/", "#budget_form", usd=f"{ONE_CALL:.7f}"))
    admin.until(execution, lambda now: [asked["node_id"] for asked in now["waiting"]] == ["n2"])
    assert "ada changed the budget" in browser.get(f"{one}/history/").words
    browser.submit(f"{one}/delete/", browser.fill(f"{one}/delete/", "#content form"))
    assert ended(admin, execution)["status"] == "completed"


def test_a_flows_budget_counts_its_children_and_its_use_as_a_child_and_stops_no_other_flow(admin, outsider):
    child, other = admin.save(line(LLM), name="child"), admin.save(line(LLM))
    parent = admin.save(line(node("Map", items="[1]", flow=line(node("SubFlow", flow="child")))), name="parent")
    limit(admin, 2, "child"), limit(admin, 1, "parent"), limit(outsider, 0)
    assert [admin.run(flow)["status"] for flow in (parent, child, other)] == ["completed"] * 3
    spent = {budget["flow"]: budget["spent_usd"] for budget in admin.get("/budgets")["results"]}
    assert spent == pytest.approx({"child": 2 * ONE_CALL, "parent": ONE_CALL})
    held = admin.run(parent)
    assert 'the flow "child" is used up' in held["waiting"][0]["prompt"]
    limit(admin, 9, "child")
    admin.until(held, lambda now: any('the flow "parent"' in asked["prompt"] for asked in now["waiting"]))


def test_renaming_or_deleting_and_remaking_a_flow_does_not_reset_its_budget(admin, operator):
    operator.run(flow := operator.save(line(LLM), name="first"))
    limit(admin, 1, "first")
    operator.call("PATCH", f"/flows/{flow['id']}", {"name": "second"})
    operator.call("DELETE", f"/flows/{flow['id']}")
    assert 'the flow "second" (deleted)' in qadra("budget", "list")[1]
    assert operator.run(operator.save(line(LLM), name="second"))["status"] == "paused"


def test_calls_with_no_price_count_as_nothing(admin):
    limit(admin, 0.5)
    assert admin.run(line(*[node("LLM", prompt="Hi", model="ollama:llama3.2")] * 2))["status"] == "completed"
    [budget] = admin.get("/budgets")["results"]
    assert (budget["spent_usd"], budget["unpriced_calls"]) == (0, 2)


def test_admins_are_told_at_80_percent_and_at_the_limit_once_for_each_amount(admin, operator, mail, service):  # noqa: F811
    admin.post("/notices/hooks", {"name": "all", "url": f"{service.url}/all"})
    browser, flow = visit(admin), operator.save(line(LLM))

    def after_running(each, times=1):
        for _ in range(times):
            operator.run(each)
        settled()
        return [message["Subject"].removeprefix("The monthly budget of the whole tenant ") for message in mail.messages]

    limit(admin, 6)
    assert after_running(line(*[LLM] * 4)) == []
    assert after_running(flow) == ["is 80% used"]
    assert "is 80% used" in browser.get("/inbox/").words
    assert after_running(flow, 3) == ["is 80% used", "is used up"]
    [card] = browser.get("/inbox/").page.select("article.card")
    assert "$0.000585 of $0.000585 is spent" in card.text
    assert "Nothing waits" in visit(operator).get("/inbox/").words
    assert "Nothing waits" in browser.submit(card.form["action"]).words
    limit(admin, 9.5)
    eventually(lambda: "is 80% used" in browser.get("/inbox/").words)
    assert after_running(flow) == ["is 80% used", "is used up", "is 80% used"]
    assert mail.recipients == ["ada"] * 3
    posted = [request.json() for request in service.requests]
    assert [(each["kind"], "$" in json.dumps(each)) for each in posted] == [("budget", False)] * 3
