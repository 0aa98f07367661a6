"""What comes of calling an operation, and who may."""

import json

from django.db import connection as database
from django.test.utils import CaptureQueriesContext

from agents.tools import policy, rules
from agents.tools.contract import Caller
from qadra.core.actors import Actor
from tests.agents.conftest import offered
from tests.graphs import graph, line, node
from tests.openapi.conftest import (
    KEY,
    OBJECT,
    STRING,
    body,
    call,
    change,
    connect,
    openapi,
    operation,
    parameter,
    tools,
    trust,
)
from tests.services import free_port
from tests.standins.base import Reply

PETS = openapi(
    {"/pets": {"get": operation("list"), "head": operation("peek"), "post": operation("add", **body(OBJECT))}}
)


def test_only_get_and_head_need_no_approval_and_an_admin_can_turn_one_off(operator, shop):
    connect(shop.url, PETS)
    assert {name: tool["risky"] for name, tool in tools(operator).items()} == {
        "add": True,
        "list": False,
        "peek": False,
    }
    assert call(operator, "add", expect=403)["code"] == "approval_required"
    assert call(operator, "peek") == {"status": 200, "body": ""}
    rules.set_rule(Actor.system(operator.tenant), "shop__list", enabled=False, risky=False, agents=[], roles=[])
    change(options={"spec": json.dumps(PETS | {"info": {}})})
    assert "turned off" in call(operator, "list", expect=403)["message"]
    around = operator.run(line(node("Http", connection="shop", method="POST", url="/pets")))
    assert "must pass the tool policy" in around["error"]
    assert len(shop.requests) == 1


def test_a_reply_is_json_text_or_base64_and_never_holds_the_key(operator, shop):
    connect(shop.url, PETS, headers={"Authorization": f"Bearer {KEY}"})
    shop.replies = [
        Reply({"echo": KEY, "next_token": "abc"}),
        Reply(b"{oops", headers={"Content-Type": "application/json"}),
        Reply(b"\x89PNG\x00", headers={"Content-Type": "image/png"}),
    ]
    assert [call(operator, "list")["body"] for _ in range(3)] == [
        {"echo": "[redacted]", "next_token": "abc"},
        "{oops",
        {"content_type": "image/png", "base64": "iVBORwA="},
    ]


def test_a_write_whose_reply_is_lost_has_an_unknown_outcome(operator, shop):
    connect(shop.url, PETS)
    trust("add")
    moved = Reply(status=301, headers={"Location": "/pets"})
    shop.replies = [None, Reply(status=502), Reply(status=504), Reply({"name": "is taken"}, 422), moved]
    errors = [call(operator, "add", expect=502) for _ in range(5)]
    assert [error["code"] for error in errors] == ["outcome_unknown"] * 3 + ["tool_failed"] * 2
    assert errors[3]["details"] == {"status": 422, "body": {"name": "is taken"}}
    assert len(shop.targets) == 5
    shop.replies = [Reply(status=504)]
    assert call(operator, "list", expect=502)["code"] == "tool_failed"
    connect(f"http://127.0.0.1:{free_port()}", PETS)
    trust("add")
    assert call(operator, "add", expect=502)["code"] == "tool_failed"


def test_a_retry_of_a_write_carries_the_same_idempotency_key(operator, shop):
    connect(shop.url, PETS)
    trust("add")
    shop.replies = [Reply(status=429, headers={"Retry-After": "0"})]
    step = node("Tool", tool="shop__add", retry={"attempts": 2, "backoff_seconds": 0})
    assert operator.run(line(step, node("Tool", tool="shop__add")))["status"] == "completed"
    first, second, other = (request.headers["Idempotency-Key"] for request in shop.requests)
    assert first == second != other


def test_the_error_edge_gets_the_status_and_the_body_and_a_422_is_not_tried_again(operator, shop):
    connect(shop.url, PETS)
    shop.replies = [Reply(status=503), Reply({"name": "is taken"}, 422)]
    step = node("Tool", tool="shop__list", retry={"attempts": 5, "backoff_seconds": 0, "only_transient": True})
    end = node("End", output={"status": "{{ error.status }}", "body": "{{ error.body }}"})
    execution = operator.run(graph("start>list:error>end list>end2", list=step, end=end))
    assert (execution["output"], len(shop.requests)) == ({"status": 422, "body": {"name": "is taken"}}, 2)


def test_a_connection_says_what_else_counts_as_a_failure(operator, shop):
    connect(shop.url, PETS, options={"fails_when": "status == 200 and body.ok == false"})
    trust("add")
    shop.replies = [Reply({"ok": False, "error": "no_channel"}), Reply(status=204), Reply({"fine": 1})]
    refused = call(operator, "add", expect=502)
    assert (refused["code"], refused["details"]["body"]["error"]) == ("tool_failed", "no_channel")
    assert call(operator, "add")["status"] == 204
    undecided = call(operator, "add", expect=502)
    assert (undecided["code"], '"body.ok" is not set' in undecided["message"]) == ("outcome_unknown", True)


def test_a_write_needs_approval_again_once_it_or_the_address_has_changed(operator, shop):
    def document(path, method):
        paths = {"/a": {"post": operation("same")}, path: {"post": operation("moved"), "get": operation("read")}}
        return openapi(paths | {"/c": {method: operation("turned")}})

    def risky():
        return {name for name, tool in tools(operator).items() if tool["risky"]}

    connect(shop.url, document("/b", "get"))
    trust("same", "moved", "read", "turned", trusted_source=True)
    change(roles=["operator"])
    assert (risky(), len(tools(operator))) == (set(), 4)
    change(options={"spec": json.dumps(document("/d", "delete"))})
    assert risky() == {"moved", "turned"}
    assert [name for name, tool in tools(operator).items() if tool["trusted_source"]] == ["same"]
    change(url=f"{shop.url}/v2")
    assert risky() == {"same", "moved", "turned"}


def test_a_connections_roles_and_tenant_apply_to_its_tools(operator, outsider, member, shop):
    connect(shop.url, PETS, roles=["billing"])
    assert (tools(operator), tools(outsider)) == ({}, {})
    call(operator, "list", expect=403)
    call(outsider, "list", expect=404)
    for step in (node("Tool", tool="shop__list"), node("Agent", prompt="Well?", tools=["shop__list"])):
        operator.post("/flows", {"name": "pets", "flow_data": line(step)}, expect=403)
    flow = member("bill", "operator", "billing").save(line(node("Tool", tool="shop__list")))
    assert (operator.run(flow)["status"], len(shop.requests)) == ("completed", 1)


def test_a_model_is_shown_names_and_schemas_that_providers_take(operator, shop, model):
    fields = {f"field{n}": {"description": "Long. " * 100, "properties": {"inner": STRING}} for n in range(100)}
    long = "search_" * 12
    paths = {
        "/1": {"get": operation(f"{long}1", parameter("filter[id]", required=True), parameter("filter_id_"))},
        "/2": {"post": operation(f"{long}2", **body({"type": "object", "properties": fields}))},
    }
    connect(shop.url, openapi(paths))
    model.replies = [[(f"shop__{long}"[:60], {"filter_id__2": "7", "filter_id_": "8"})], "Done."]
    flow = line(node("Agent", prompt="Well?", tools=[f"shop__{long}1", f"shop__{long}2"]))
    assert operator.run(flow)["status"] == "completed"
    first, second = offered(model).values()
    assert (len(first["name"]), len(second["name"])) == (60, 62)
    assert second["description"].startswith(f"shop__{long}2: ")
    assert list(second["parameters"]["properties"]["body"]["properties"]) == list(fields)
    assert len(json.dumps(second, ensure_ascii=False)) < 20_000
    assert shop.targets == ["/1?filter%5Bid%5D=7&filter_id_=8"]


def test_a_call_and_an_agents_start_read_only_their_own_operations(operator, shop):
    connect(shop.url, PETS)
    trust("list", agents=["assistant"])
    caller = Caller(actor=Actor.system(operator.tenant))
    with CaptureQueriesContext(database) as queries:
        policy.check(caller, "shop__list")
        policy.check(caller, "host_snapshot")
        usable = policy.available(Caller(actor=caller.actor, agent="assistant"))
    assert "shop__list" in [each.tool.name for each in usable]
    read = [each["sql"] for each in queries if "openapi_operations" in each["sql"]]
    assert [sql for sql in read if "shop__list" not in sql] == []
