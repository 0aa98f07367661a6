"""Trying one node, and seeing its templates' values."""

import json

import pytest

from agents.models.custom_agents import Agent
from approvals.models import Approval
from flows.models import Execution, Question
from flows.notices.models import Notice
from knowledge.models import Document, Triple
from qadra import connections
from qadra.connections import editing
from qadra.connections.schemas import NewConnection
from qadra.core.actors import Actor
from qadra.core.models import AuditEntry
from tests.graphs import asks, graph, line, node, sets, when
from tests.knowledge.uploads import upload
from tests.notices.conftest import add_hook
from tests.spend.conftest import GPT, ONE_CALL, limit
from tests.standins.base import Reply

PAY = {"method": "POST", "url": "/pay"}
CALLS_THE_BANK = node("Tool", tool="bank__request", arguments=PAY)


@pytest.fixture
def flow(operator):
    return operator.save(line(), name="orders")


@pytest.fixture
def bank(admin, service):
    """A connection whose writes pass the tool policy. Call it to say when they need an approval."""
    options = {"approve_writes": True}
    editing.add(Actor.system(admin.tenant), NewConnection(name="bank", kind="http", url=service.url, options=options))
    return lambda approval: admin.call("PATCH", "/tools/bank__request", {"approval": approval})


def preview(api, flow, *texts, tried=None, expect=200, **body):
    templates = [{"text": text, "is_expression": "{" not in text} for text in texts]
    body = {"node": {"id": "n1", **(tried or sets())}, "templates": templates, **body}
    return api.post(f"/flows/{flow['id']}/trials/preview", body, expect=expect)


def values(previewed):
    return [template["value"] or template["error"] for template in previewed["templates"]]


def test_an_edited_node_runs_on_the_state_as_it_was_when_that_node_ran(operator):
    loop, adds = node("Loop", items="[10, 20]"), sets(total="{{ total + item }}")
    flow = operator.save(graph("start>loop loop:body>n1 loop:done>last>end", loop=loop, n1=adds, last=sets(total=-1)))
    past = {"execution_id": operator.run(flow, {"total": 1})["id"]}
    edited = sets(total="{{ total * item }}")
    assert operator.tries(flow, edited, **past)["writes"] == {"total": 11 * 20}
    assert operator.tries(flow, edited, **past, visit=1)["writes"] == {"total": 1 * 10}
    assert operator.tries(flow, edited, **past, state={"item": 3})["writes"] == {"total": 11 * 3}
    assert operator.tries(flow, sets(seen="{{ total }}"), node_id="new", **past)["writes"] == {"seen": -1}
    assert 'node "n1" had 2' in operator.tries(flow, edited, **past, visit=3, expect=400)["message"]


def test_a_trial_gives_the_handle_the_output_or_the_error(operator, flow, service):
    assert operator.tries(flow, when("sum > 5"), node_id="end", state={"sum": 9})["handle"] == "true"
    first = operator.tries(flow, node("Loop", items="lines"), state={"lines": ["a", "b"]})
    assert (first["handle"], first["writes"]) == ("body", {"item": "a", "index": 0})
    assert operator.tries(flow, node("End", output={"n": "{{ n }}"}), state={"n": 1})["output"] == {"n": 1}
    assert '"n" is required' in operator.tries(flow, node("Start", inputs=[{"name": "n"}]), expect=400)["message"]
    assert '"prompt" is required' in operator.tries(flow, node("LLM"), expect=400)["message"]
    assert "reserved" in operator.tries(flow, sets(), state={"qadra": 1}, expect=400)["message"]

    service.replies["/"] = [Reply({"error": "down"}, 503)]
    failed = operator.tries(flow, node("Http", url=service.url, retry={"attempts": 5}))
    assert (failed["status"], "503" in failed["error"], len(service.requests)) == ("failed", True, 1)
    assert failed["requests"][0]["contents"]["method"] == "GET"


def test_a_write_is_shown_without_its_secrets_and_is_sent_only_when_asked_for(operator, flow, service):
    url = f"{service.url}/hooks/Zebra1InThePath?license=zebra-as-parameter"
    connections.save(operator.tenant, "crm", url, headers={"X-Access": "zebra-in-a-header"})
    posts = node(
        "Http", connection="crm", method="POST", url="/orders/{{ id }}", query={"a": 1}, json={"n": "{{ id }}"}
    )
    shown = operator.tries(flow, posts, state={"id": 7})
    [request] = shown["requests"]
    assert (shown["status"], shown["can_send"], request["is_held"], service.requests) == ("stopped", True, True, [])
    assert request["contents"]["url"].endswith("/orders/7?a=1")
    assert (request["contents"]["body"], request["contents"]["headers"]["X-Access"]) == ('{"n":7}', "[redacted]")

    sent = operator.tries(flow, posts, state={"id": 7}, send=True)
    assert (sent["writes"]["n1"]["status"], [each.json() for each in service.requests]) == (200, [{"n": 7}])
    entry = AuditEntry.objects.get(kind="trial that writes")
    assert (entry.who, entry.object_id) == ("olive", sent["id"])
    assert "zebra" not in json.dumps([shown, sent]).lower()


def test_a_file_of_the_past_state_can_be_sent(operator, user, service):
    flow = operator.save(graph("start>end", start=node("Start", inputs=[{"name": "scan", "type": "file"}])))
    past = user.run(flow, {"scan": upload(user, "scan.png", b"\x89PNG\xff")})
    posts = node("Http", method="POST", url=service.url, form={"note": "Hi"}, files={"scan": "{{ scan }}"})
    body = operator.tries(flow, posts, execution_id=past["id"])["requests"][0]["contents"]["body"]
    assert all(part in body for part in ("Hi", "scan.png", "(5 bytes that are not text)")), body


def test_no_way_to_write_gets_past_a_trial(subtests, operator, flow, service, model, bank):
    bank("never")
    posts = node("Http", method="POST", url=service.url)
    operator.save(graph("start>posts>end posts:error>end", posts=posts), name="catches")
    ways = {
        "an overridden GET": (node("Http", url=service.url, query={"_method": "DELETE"}), "http"),
        "pages": (node("Http", method="POST", url=service.url, paginate=True), "http"),
        "a governed request": (node("Http", connection="bank", **PAY), "tool"),
        "a tool": (CALLS_THE_BANK, "tool"),
        "an agent": (node("Agent", prompt="Pay", tools=["bank__request"]), "tool"),
        "an agent's flow": (node("Agent", prompt="Pay", tools=["catches"]), "http"),
        "a sub-flow that catches errors": (node("SubFlow", flow="catches"), "http"),
        "a tolerant Map": (node("Map", items="[1]", flow=line(posts), on_item_error="continue"), "http"),
        "facts": (node("SpoWrite", triples=[{"subject": "a", "predicate": "is", "object": "b"}]), "node"),
        "a document": (node("KnowledgeAdd", text="A is b."), "node"),
    }
    model.replies[:] = [[("bank__request", PAY)], [("catches", {})]]
    for name, (tried, kind) in ways.items():
        with subtests.test(name):
            trial = operator.tries(flow, tried)
            held = [request["kind"] for request in trial["requests"] if request["is_held"]]
            assert (trial["error_code"], held) == ("write_held", [kind]), trial
    assert (service.requests, Triple.objects.count(), Document.objects.count()) == ([], 0, 0)

    assert operator.tries(flow, node("SubFlow", flow="catches"), send=True)["status"] == "completed"
    sent = operator.tries(flow, CALLS_THE_BANK, send=True)
    assert sent["requests"][0]["contents"]["arguments"]["url"] == "/pay"
    [call, *_] = operator.get("/tools/calls")["results"]
    assert (call["outcome"], call["execution_id"], len(service.requests)) == ("ok", sent["id"], 2)


def test_asking_to_send_does_not_lift_the_policy(operator, admin, flow, service, model, bank):
    bank("untrusted")
    read = operator.run(line(node("Http", url=service.url)))
    tainted = operator.tries(flow, CALLS_THE_BANK, node_id="pays", execution_id=read["id"], send=True)
    assert (tainted["can_send"], "Untrusted content came from" in tainted["error"]) == (False, True)
    assert operator.tries(flow, CALLS_THE_BANK, send=True)["status"] == "completed"

    bank("always")
    Agent.objects.create(tenant=admin.tenant, name="filer", tools=["bank__request"], files_and_stops=True)
    model.replies[:] = [[("bank__request", PAY)]]
    assert "needs an approval" in operator.tries(flow, node("Agent", agent="filer", prompt="Pay"), send=True)["error"]

    connections.save(admin.tenant, "books", service.url, roles=["finance"])
    assert "role finance" in operator.tries(flow, node("Http", connection="books"), expect=403)["message"]
    operator.tries(admin.save(line(), run_roles=["finance"]), sets(), expect=403)

    admin.call("PATCH", f"/flows/{flow['id']}", {"requires_approval": True})
    for send in (False, True):
        trial = operator.tries(flow, node("Http", method="POST", url=service.url), send=send)
        assert ("requires approval" in trial["error"], trial["can_send"], len(trial["requests"])) == (True, False, 1)
    assert (len(service.calls("/pay")), len(service.requests), Approval.objects.count()) == (1, 2, 0)


def test_a_step_that_writes_in_its_own_way_is_shown_once(operator, flow):
    trial = operator.tries(flow, node("KnowledgeAdd", text="Tea is at four.", title="Tea"), send=True)
    assert (trial["status"], [request["kind"] for request in trial["requests"]]) == ("completed", ["node"]), trial


def test_what_a_trial_read_is_withheld_from_those_who_may_not_use_its_connection(operator, member, flow, service):
    clerk = member("fay", "operator", "finance")
    connections.save(clerk.tenant, "books", service.url, roles=["finance"])
    service.replies["/"] = [Reply({"salary": "zebra"})]
    trial = clerk.tries(flow, node("Http", connection="books"))
    execution = f"/flows/executions/{trial['id']}"
    assert "zebra" in json.dumps(clerk.get(execution))
    assert "zebra" not in json.dumps([operator.get(execution), operator.get(f"{execution}/events")])
    operator.get(f"/flows/trials/{trial['id']}", expect=403)
    preview(operator, flow, "n1", execution_id=trial["id"], expect=403)


def test_a_model_is_really_asked_and_paid_for_within_the_flows_budget(operator, admin, flow, model):
    limit(admin, 1, "orders")
    greets = node("LLM", system="Be brief.", prompt="Greet {{ name }}", model=GPT)
    trial = operator.tries(flow, greets, state={"name": "Ann"})
    assert trial["requests"][0]["contents"]["messages"] == model.requests[0].json()["messages"]
    assert (trial["writes"], trial["usage"]["cost_usd"]) == ({"n1": "A reply from the model."}, ONE_CALL)
    again = operator.tries(flow, greets, state={"name": "Ann"})
    assert (again["status"], "is used up" in again["error"], len(model.requests)) == ("stopped", True, 1)


def test_a_trial_shows_what_it_would_ask_and_leaves_no_mark_on_its_flow(operator, admin, flow, service, settings):
    settings.QADRA_URL = "https://qadra.example"
    add_hook(admin, service)
    child = operator.save(line(asks("amount", prompt="Pay {{ who }}?")), name="asks")
    inside = operator.tries(flow, node("SubFlow", flow="asks", input={"who": "Bo"}), send=True)
    assert (inside["status"], inside["requests"][0]["contents"]["prompt"]) == ("stopped", "Pay Bo?")
    assert operator.tries(flow, node("Approval", message="OK?"))["requests"][0]["contents"]["role"] == "approver"
    timer = operator.tries(flow, node("Wait", until="2999-01-01T01:00:00+01:00"))["requests"][0]
    assert timer["contents"] == {"until": "2999-01-01T00:00:00Z"}
    failed = operator.tries(flow, node("Fail"), state={"word": "needle"})

    assert [model.objects.count() for model in (Question, Approval, Notice)] == [0, 0, 0]
    assert not Execution.objects.filter(completed_at=None).exists()
    assert operator.get("/flows/executions")["results"] == []
    assert [each["last_execution"] for each in operator.get("/flows")["results"]] == [None, None]
    assert [operator.get(f"/flows/{each['id']}/cost")["executions"] for each in (flow, child)] == [0, 0]
    for action, body in (("retry", {}), ("fork", {"seq": 1}), ("save-test", {})):
        assert operator.post(f"/flows/executions/{failed['id']}/{action}", body, expect=409)["code"] == "trial"


def test_templates_are_shown_as_the_engine_fills_them_in(operator):
    flow = operator.save(line(sets(a=1), sets(later=2)))
    past = {"execution_id": operator.run(flow, {"order": {"id": "7", "lines": [{"n": 1.5}]}})["id"]}
    texts = ("Order {{ order.id }}", "{{ order.id }}", "order.lines | length > 0", "{{ ordr }}", "{{ later }}", "{{ a")
    shown = preview(operator, flow, *texts, **past, with_past=True)
    assert values(shown)[:5] == [
        *("Order 7", '"7"', "true"),
        *('"ordr" is not set; did you mean "order"?', '"later" is not set'),
    ]
    assert "bad template syntax" in values(shown)[5]
    assert (list(shown["past"]["state"]), shown["past"]["visit"]) == (["order"], 1)
    maps = node("Map", items="item.lines")
    nested = preview(operator, flow, "item.lines", "{{ item.n }}", tried=maps, state={"item": {"lines": [{"n": 2}]}})
    assert values(nested) == ['[{"n": 2}]', "2"]
    assert len(values(preview(operator, flow, "{{ text }}!", state={"text": "x" * 9000}))[0]) == 2001
