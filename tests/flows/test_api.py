"""Saving and starting flows, and who may."""

from functools import partial

from tests.api import at_once
from tests.graphs import asks, graph, line, node, sets


def test_a_flow_is_stored_as_it_was_given(operator):
    drawn = {"zoom": 1.50, **line(), "a": {"z": 1, "b": None}}
    drawn["nodes"][0] |= {"measured": {"width": 3}}
    flow = operator.get(f"/flows/{operator.save(drawn)['id']}/")
    assert (flow["flow_data"], list(flow["flow_data"]["a"])) == (drawn, ["z", "b"])
    assert (flow["node_count"], flow["version"], flow["created_by"], flow["problems"]) == (2, 1, "olive", [])


def test_a_name_is_unique_within_its_tenant(operator, outsider):
    operator.save(line(), name="one")
    outsider.save(line(), name="one")
    assert operator.post("/flows", {"name": "one"}, expect=409)["code"] == "name_taken"


def test_each_save_keeps_a_version_and_a_stale_one_is_refused(operator):
    url = f"/flows/{operator.save(line())['id']}"
    assert operator.call("PUT", url, {"flow_data": line(sets()), "version": 1})["version"] == 2
    assert operator.call("PUT", url, {"flow_data": line(), "version": 1}, expect=409)["details"] == {"version": 2}
    versions = operator.get(f"{url}/versions")["results"]
    assert [(each["version"], each["flow_data"]) for each in versions] == [(2, line(sets())), (1, line())]


def test_an_edit_changes_no_running_execution(operator):
    flow = operator.save(line(asks(), output={"version": 1}))
    paused = operator.run(flow)
    operator.call("PATCH", f"/flows/{flow['id']}", {"flow_data": line(output={"version": 2})})
    done = operator.answer(paused)
    assert (done["output"], done["flow_snapshot"]) == ({"version": 1}, flow["flow_data"])


def test_a_flow_with_errors_or_an_inactive_one_does_not_start(operator):
    broken = operator.save(line(node("LLM")))
    assert operator.start(broken, expect=400)["details"] == broken["problems"] != []
    assert operator.start(operator.save(line(), is_active=False), expect=400)["code"] == "inactive_flow"


def test_input_is_checked_before_anything_starts(operator):
    inputs = [{"name": "amount", "type": "number"}, {"name": "note", "default": "none"}]
    flow = operator.save(graph("start>end", start=node("Start", inputs=inputs)))
    assert set(operator.start(flow, {"amount": "lots", "approved": True}, expect=400)["details"]) == {
        "amount",
        "approved",
    }
    assert (
        '"amount" is not a field' in operator.post(f"/flows/{flow['id']}/execute", {"amount": 1}, expect=400)["message"]
    )
    operator.start(flow, {"amount": 1}, wait="soon", expect=400)
    assert operator.get("/flows/executions")["results"] == []
    assert operator.run(flow, {"amount": "2", "history": []})["output"] == {"amount": 2, "note": "none", "history": []}


def test_one_idempotency_key_starts_one_execution(operator, user):
    flow, key = operator.save(line()), {"Idempotency-Key": "order-1"}
    started = at_once(*[partial(operator.start, flow, {"a": 1}, headers=key)] * 4)
    assert len({execution["id"] for execution in started}) == 1
    operator.start(flow, {"a": 2}, headers=key, expect=409)
    assert user.start(flow, {"a": 1}, headers=key)["id"] != started[0]["id"]
    operator.call("PATCH", f"/flows/{flow['id']}", {"is_active": False})
    assert operator.start(flow, {"a": 1}, headers=key)["id"] == started[0]["id"]


def test_deleting_takes_the_executions_along_once_they_have_ended(operator):
    paused = operator.run(flow := operator.save(line(node("SubFlow", flow=line(asks())))))
    operator.call("DELETE", f"/flows/{flow['id']}", expect=409)
    operator.cancel(paused)
    operator.call("DELETE", f"/flows/{flow['id']}", expect=204)
    assert operator.get("/flows/executions")["results"] == []


def test_run_roles_say_who_may_start_a_flow(operator, user, member):
    flow = operator.save(line(), run_roles=["finance"])
    assert "finance" in user.start(flow, expect=403)["message"]
    member("fay", "finance").start(flow, expect=202)
    operator.start(operator.save(line(), run_roles=[]), expect=403)


def test_a_user_edits_no_flow_and_sees_only_their_own_executions(operator, user, outsider):
    flow = operator.save(line(asks()))
    theirs, own = operator.run(flow), user.run(flow)
    for method in ("PUT", "DELETE"):
        user.call(method, f"/flows/{flow['id']}", {"name": "mine"}, expect=403)
        outsider.call(method, f"/flows/{flow['id']}", {"name": "mine"}, expect=404)
    for stranger in (user, outsider):
        stranger.read(theirs, expect=404)
        stranger.cancel(theirs, expect=404)
    listed = [[each["id"] for each in api.get("/flows/executions")["results"]] for api in (operator, user, outsider)]
    assert listed == [[own["id"], theirs["id"]], [own["id"]], []]


def test_executions_are_filtered_and_paged_newest_first(operator):
    flow = operator.save(line())
    done, paused = [operator.run(flow)["id"] for _ in range(3)], operator.run(line(asks()))
    first = operator.get(f"/flows/executions?flow={flow['id']}&limit=2")
    second = operator.get(first["next"].partition("/api")[2])
    assert ([each["id"] for each in first["results"] + second["results"]], second["next"]) == (done[::-1], None)
    assert [each["id"] for each in operator.get("/flows/executions?status=paused&detail=brief")["results"]] == [
        paused["id"]
    ]
    operator.get("/flows/executions?status=sleepy", expect=400)


def test_the_state_at_any_step_can_be_read(operator):
    done = operator.run(line(sets(a="{{ a + 1 }}"), sets(a="{{ a * 10 }}")), {"a": 1, "b": 0})
    started = operator.events(done, "node_started")[2]
    moment = operator.get(f"/flows/executions/{done['id']}/state?seq={started['seq']}")
    assert (moment["state"], moment["step_input"]) == ({"a": 2, "b": 0}, {"a": 2})


def test_validating_warns_of_flows_and_connections_that_are_missing(operator):
    verdict = operator.post(
        "/flows/validate", {"flow_data": line(node("SubFlow", flow="x"), node("Http", connection="y"))}
    )
    assert (verdict["valid"], [each["node_id"] for each in verdict["problems"]]) == (True, ["n1", "n2"])


def test_node_types_carry_their_handles_and_schema(user):
    types = {each["type"]: each for each in user.get("/flows/node-types")["results"]}
    assert (types["Condition"]["handles"], types["Condition"]["schema"]["required"]) == (
        ["true", "false", "error"],
        ["expression"],
    )
