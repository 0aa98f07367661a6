"""`qadra export` and `qadra apply`. Another tenant stands for another installation."""

import io
import json

import pytest
from django.core.management import call_command

from agents import catalog as agents
from agents.models.custom_agents import Agent
from qadra.core import members
from qadra.core.actors import Actor
from tests.graphs import line, node
from tests.triggers import conftest as triggers

SECRET = "Bearer kept-in-the-connection"


def qadra(*arguments, expect=0):
    printed, code = io.StringIO(), 0
    try:
        call_command(*map(str, arguments), stdout=printed, stderr=printed)
    except SystemExit as stop:
        code = stop.code
    assert code == expect, printed.getvalue()
    return printed.getvalue()


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content))


def add_crm(tenant):
    qadra("connection", "add", "crm", "https://crm.test", "--header", f"Authorization: {SECRET}", "--tenant", tenant)


@pytest.fixture
def exported(operator, tmp_path):
    """The folder of a tenant that has one of everything, and its webhook."""
    add_crm("default")
    operator.save(line(node("SubFlow", flow="total"), node("Agent", agent="clerk", prompt="Hi")), name="Call/them")
    operator.save(line(node("Http", connection="crm", url="/x")), name="call them", is_active=False, owners=["olive"])
    operator.save(line(), name="請求書", run_roles=[])
    total = operator.save(line(output={"total": "{{ 1 + 1 }}"}), name="total", title="A total")
    for name in ("second", "first"):
        operator.post(f"/flows/executions/{operator.run(total)['id']}/save-test", {"name": name})
    hook = triggers.add(operator, total, name="orders")
    triggers.add(operator, total, name="nightly", cron="0 3 * * *", timezone="Europe/Berlin", is_active=False)
    agents.save(Actor.system(operator.tenant), Agent(name="clerk", instructions="Be brief.", tools=["read_log"]))
    qadra("tool", "set", "read_log", "--approval", "always", "--approvals", "2")
    qadra("tool", "allow", "read_log", "app", tmp_path / "app.log")
    qadra("export", tmp_path / "ours")
    return tmp_path / "ours", hook


def test_an_export_that_is_applied_to_an_empty_tenant_is_exported_the_same_again(exported, member, tmp_path):
    (folder, hook), other = exported, ("--tenant", "other")
    tenant = members.tenant_named("other", create=True)
    refusal = qadra("apply", folder, *other, expect=2)
    assert 'the connection "crm" is missing, for flow "call them"' in refusal
    assert 'the member "olive" is missing, for flow "call them", trigger "nightly" of "total"' in refusal

    olive = member("olive", "operator", tenant="other")
    add_crm("other")
    plan = qadra("apply", folder, "--plan", *other)
    assert 'add     trigger "orders" of "total"' in plan
    assert "secret" not in plan
    qadra("export", tmp_path / "empty", *other)
    assert (files(tmp_path / "empty"), tenant.flows.count()) == ({"tools.json": b"{}\n"}, 0)

    [new_hook] = json.loads(qadra("apply", folder, "--json", *other))["webhooks"]
    qadra("export", tmp_path / "theirs", *other)
    assert files(tmp_path / "theirs") == files(folder)
    assert len(files(folder)) == 6
    assert not [name for name, text in files(folder).items() if hook["secret"].encode() in text or b"kept-in" in text]
    assert triggers.execution_of(olive, triggers.call(new_hook))["output"] == {"total": 2}
    assert qadra("apply", folder, *other) == "Nothing to change.\n"
    assert "2 passed" in qadra("flow", "test", folder / "flows" / "total.json", "--strict")


def test_the_examples_move_too(operator, tmp_path):
    qadra("flow", "import", "--examples")
    qadra("export", tmp_path / "ours")
    members.tenant_named("other", create=True)
    qadra("apply", tmp_path / "ours", "--tenant", "other", "--allow-missing")
    qadra("export", tmp_path / "theirs", "--tenant", "other")
    assert files(tmp_path / "theirs") == files(tmp_path / "ours")


def test_one_bad_part_keeps_every_good_one_from_being_applied(exported, operator, tmp_path):
    folder, hook = exported
    before, total = files(folder), folder / "flows" / "total.json"
    edit(folder / "agents" / "clerk.json", lambda agent: agent.update(instructions="Be kind."))
    edit(total, lambda flow: flow["triggers"][0].update(cron="61 * * * *"))
    edit(next((folder / "flows").glob("callthem*")), lambda flow: flow["flow_data"]["nodes"].pop(0))
    refusal = qadra("apply", folder, expect=2)
    assert 'trigger "nightly" of "total":' in refusal
    assert 'flow "Call/them": it runs now, and its file has an error' in refusal
    qadra("export", folder)
    assert files(folder) == before

    edit(total, lambda flow: flow.update(flow_data=line(output={"total": 3})))
    edit(total, lambda flow: flow["triggers"][1].update(key="{{ body.id | default(0) }}"))
    changed = 'change  flow "total": flow_data\nchange  trigger "orders" of "total": key\nChanges applied: 2.\n'
    assert qadra("apply", folder) == changed
    assert triggers.execution_of(operator, triggers.call(hook))["output"] == {"total": 3}


def test_nothing_is_deleted_without_prune_and_a_flow_never_is(exported, operator):
    folder, hook = exported
    edit(folder / "flows" / "total.json", lambda flow: flow.update(triggers=[], cases=flow["cases"][:1]))
    next((folder / "flows").glob("callthem*")).unlink()
    (folder / "agents" / "clerk.json").unlink()
    (folder / "tools.json").write_text("{}")
    kept = json.loads(qadra("apply", folder, "--json"))
    assert (kept["changes"], len(kept["kept"])) == ([], 7)
    triggers.call(hook)
    assert 'the agent "clerk" is missing, for flow "Call/them"' in qadra("apply", folder, "--prune", expect=2)
    pruned = json.loads(qadra("apply", folder, "--prune", "--allow-missing", "--json"))
    assert [change["action"] for change in pruned["changes"]] == ["remove"] * 6
    assert pruned["kept"] == ['flow "Call/them"']

    (folder / "flows" / "total.json").rename(mine := folder / "flows" / "mine.json")
    (new := folder / "flows" / "new.json").write_text(json.dumps(line()))
    assert "new.json is of nothing here" in qadra("export", folder)
    assert (new.exists(), mine.exists(), mine.with_stem("total").exists()) == (True, True, False)
    qadra("export", folder, "--prune")
    assert not new.exists()


def test_a_file_neither_publishes_a_flow_that_needs_a_second_person_nor_lifts_the_need(exported, operator):
    folder, hook = exported
    total = folder / "flows" / "total.json"
    edit(total, lambda flow: flow.update(requires_approval=True))
    qadra("apply", folder)
    edit(total, lambda flow: flow.update(requires_approval=False, flow_data=line(output={"total": 3})))
    printed = qadra("apply", folder)
    assert 'draft   flow "total"' in printed
    assert "a file cannot lift that" in printed
    assert "Nothing to change" in qadra("apply", folder)
    assert triggers.execution_of(operator, triggers.call(hook))["output"] == {"total": 2}
    assert operator.get(f"/flows/{hook['flow_id']}/draft")["flow_data"] == line(output={"total": 3})


def test_a_credential_that_was_typed_into_a_node_stops_the_export(operator, tmp_path):
    def calls(token):
        return line(node("Http", url="https://crm.test", headers={"X-Api-Key": token, "Idempotency-Key": "1"}))

    operator.save(calls("{{ token }}"))
    qadra("export", tmp_path / "fine")
    operator.save(calls("abc123"), name="careless")
    assert 'flow "careless", node "n1": "X-Api-Key"' in qadra("export", tmp_path / "ours", expect=2)
    assert not (tmp_path / "ours").exists()
    qadra("export", tmp_path / "ours", "--allow-credentials")


def test_a_credential_is_found_in_a_url_a_body_a_broken_node_and_a_test(operator, service, tmp_path):
    flow = operator.save(line(node("Http", url=service.url, headers={"Authorization": "Bearer abc"})), name="moved")
    operator.post(f"/flows/executions/{operator.run(flow)['id']}/save-test", {"name": "old"})
    operator.call("PUT", f"/flows/{flow['id']}", {"flow_data": line(node("Http", url=service.url))})
    nested = node("Http", url="https://crm.test/?page_token=2&api_key=k", json={"auth": {"clientSecret": "s"}})
    broken = node("Http", url="https://ann:pw@crm.test", method="FETCH")
    operator.save(line(node("SubFlow", flow=line(nested)), broken), name="typed")
    assert qadra("export", tmp_path / "ours", expect=2).splitlines()[1:] == [
        '  flow "moved", test "old": "Authorization"',
        '  flow "typed", node "n1": "api_key"',
        '  flow "typed", node "n1": "clientSecret"',
        '  flow "typed", node "n2": the password in its URL',
    ]
    qadra("flow", "test", "moved", "--strict", "--update")
    assert "moved" not in qadra("export", tmp_path / "ours", expect=2)


def test_a_cleared_setting_and_a_change_from_1_to_true_are_applied(operator, member, tmp_path):
    member("olive", "operator", tenant=members.tenant_named("other", create=True).name)
    flow = operator.save(line(output={"paid": 1}), name="pay", title="Payment", owners=["olive"])
    for changes in ({}, {"title": "", "owners": None}, {"flow_data": line(output={"paid": True})}):
        operator.call("PATCH", f"/flows/{flow['id']}", changes)
        qadra("export", tmp_path / "ours")
        assert "Changes applied: 1." in qadra("apply", tmp_path / "ours", "--tenant", "other")
        qadra("export", tmp_path / "theirs", "--tenant", "other")
        assert files(tmp_path / "theirs") == files(tmp_path / "ours")


def test_a_bare_graph_leaves_the_rest_of_its_flow_and_its_warnings_are_shown(exported, operator):
    folder, hook = exported
    operator.call("PATCH", flow := f"/flows/{hook['flow_id']}", {"description": "Adds up."})
    operator.call("PUT", f"{flow}/draft", {"flow_data": line(output={"total": 4})})
    (folder / "flows" / "total.json").write_text(json.dumps(line(node("Tool", tool="read_log", target="web"))))
    outcome = json.loads(qadra("apply", folder, "--prune", "--json"))
    assert outcome["changes"] == [{"action": "change", "what": 'flow "total"', "detail": "flow_data"}]
    behind, target = outcome["warnings"]
    assert behind == 'flow "total" has a draft, which must now be merged with this graph'
    assert '"web"' in target
