"""Finding executions, and acting on many of them."""

import json
from datetime import datetime, timedelta
from urllib.parse import urlencode

from django.core.management import call_command

from flows.models import Execution, SearchText
from tests.api import at_once
from tests.flows.test_cases import qadra_flow
from tests.graphs import asks, line, node, sets
from tests.privacy import keep_to
from tests.triggers.conftest import add, call

FAILS = line(sets(share="{{ 1 / 0 }}"))


def page(member, **query):
    return member.get(f"/flows/executions?{urlencode(query)}")


def found(member, **query):
    return [row["id"] for row in page(member, **query)["results"]]


def act(member, action, *executions, **options):
    body = {"ids": [execution["id"] for execution in executions]}
    return member.post(f"/flows/executions/{action}", body, **options)["results"]


def outcomes(results):
    return [result["error"]["code"] if result["error"] else result["outcome"] for result in results]


def test_a_search_matches_titles_and_values_as_a_person_types_them(operator):
    flow = operator.save(line(), title="Invoice {{ id }}")
    lines = [{"item": "ΟΔΟΣ 東京", "discount": "50%"}, {"item": 'a_b "c\\d"'}]
    given = {"letter": " ".join(f"w{n}" for n in range(2000)), "id": "INV-1042", "to": "Müller Straße", "lines": lines}
    wanted = operator.start(flow, given | {"amount": 1250.5, "count": 77})["id"]
    operator.start(flow, {"id": "INV-2000", "to": "Miller", "note": "500 axb"})
    typed = ["inv-1042", "104", "MÜLLER", "mu\u0308ller", "muller strasse", "οδος", "東", "50%", "a_b", '"c\\d"']
    for search in [*typed, "1250.5", "1,250.50", "77 invoice", "w12"]:
        assert found(operator, search=search) == [wanted], search
    for search in ["müller miller", "amount", "%%", "w1999", "\x00"]:
        assert found(operator, search=search) == [], search
    assert len(found(operator, search=" ")) == 2
    listed = json.loads(qadra_flow("executions", "--search", "MÜLLER", "--flow", flow["name"], "--json")[1])["results"]
    assert [row["title"] for row in listed] == ["Invoice INV-1042"]


def test_what_is_withheld_is_no_hit_and_changes_neither_a_page_nor_its_link(operator, user, outsider, monkeypatch):
    monkeypatch.setattr("flows.services.search.RECENT", 5)  # so that the matches are in both parts of a search
    flow, shown = operator.save(line(), title="{{ word }}"), []
    for place in range(16):
        execution = user.start(flow, {"word": "open" if place in (1, 2, 14) else "open secret"})
        if place in (1, 2, 14):
            shown.insert(0, execution["id"])
        else:
            keep_to(user, execution)
    assert page(operator, search="secret", limit=1) == page(outsider, search="open") == {"results": [], "next": None}
    assert page(operator, search="open", limit=3)["next"] is None
    first = page(operator, search="open", limit=2)
    second = operator.get(first["next"].partition("/api")[2])
    assert ([row["id"] for row in first["results"] + second["results"]], second["next"]) == (shown, None)
    operator.start(flow, {"word": "secret"})
    assert len(found(user, search="secret")) == 13


def test_the_question_of_an_agent_is_not_searchable(operator, model):
    operator.post("/agents/knowledge/ask", {"question": "Where is the zeppelin?"})
    [run] = found(operator, agent_runs="true")
    assert Execution.objects.get(pk=run).input
    assert not SearchText.objects.exists()


def test_search_texts_go_with_their_executions(operator):
    deleted, pruned = (operator.run(line(node("Map", items="[1]", flow=line())), {"to": "Ann"}) for _ in range(2))
    operator.call("DELETE", f"/flows/{deleted['flow_id']}")
    assert set(SearchText.objects.values_list("execution__root_id", flat=True).distinct()) == {
        Execution.objects.get(pk=pruned["id"]).id
    }
    Execution.objects.update(completed_at=datetime.fromisoformat(pruned["completed_at"]) - timedelta(days=9))
    call_command("prune", "--days", "1")
    assert not SearchText.objects.exists()


def test_executions_are_filtered_by_time_by_trigger_and_by_failed_items(operator):
    flow = operator.save(line())
    hook = add(operator, flow, name="orders")
    early = operator.run(flow, {"to": "Ann"})["id"]
    call(hook, {"to": "Ann"})
    late = page(operator)["results"][0]
    for also in ({}, {"search": "ann"}):
        assert found(operator, since=late["created_at"], **also) == [late["id"]]
        assert found(operator, before=late["created_at"], since="2020-01-01", **also) == [early]
        assert found(operator, trigger=hook["id"], **also) == found(operator, trigger="orders") == [late["id"]]
    Execution.objects.filter(pk=early).update(failed_items=2)
    assert found(operator, has_failed_items="true") == [early]
    assert found(operator, has_failed_items="false") == [late["id"]]
    assert "orders" in qadra_flow("executions", "--trigger", "orders", "--since", "2020-01-01")[1]
    assert qadra_flow("executions", "--since", "yesterday")[0] == 2
    operator.get("/flows/executions?since=0001-01-01T00:00%2B05:00", expect=400)


def test_many_are_retried_each_with_its_own_checks_and_only_once(operator, user, outsider):
    flow = operator.save(FAILS)
    failed, private = operator.run(flow), keep_to(user, user.run(flow))
    chosen = [failed, private, operator.run(line()), outsider.run(FAILS)]
    assert outcomes(act(user, "retry", failed)) == ["not_found"]
    replies = at_once(*[lambda: act(operator, "retry", *chosen, failed)] * 3)
    refused = ["forbidden", "not_failed", "not_found"]
    assert sorted(map(outcomes, replies)) == [["already_retried", *refused]] * 2 + [["retried", *refused]]
    [retry_id] = [reply[0]["retry_id"] for reply in replies if reply[0]["retry_id"]]
    assert operator.rested({"id": retry_id})["status"] == "failed"
    assert outcomes(act(operator, "retry", failed)) == ["already_retried"]
    links = {row["id"]: row["retried_as"] for row in page(operator, detail="brief")["results"] if row["retried_as"]}
    assert [(origin, link["id"], link["status"]) for origin, link in links.items()] == [
        (failed["id"], retry_id, "failed")
    ]
    operator.post("/flows/executions/retry", {"ids": [failed["id"]] * 101}, expect=400)


def test_many_are_cancelled_and_a_parent_that_is_among_them_does_not_fail(operator, user):
    parent = operator.run(line(node("SubFlow", flow=line(asks()))))
    [child] = page(operator, parent=parent["id"])["results"]
    assert outcomes(act(user, "cancel", parent)) == ["not_found"]
    assert outcomes(act(operator, "cancel", child, parent)) == ["cancelled", "cancelled"]
    assert operator.rested(parent)["status"] == "cancelled"
    assert outcomes(act(operator, "cancel", child, parent)) == ["already_ended", "already_ended"]
