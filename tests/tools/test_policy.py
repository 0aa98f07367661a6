import asyncio
import json
from dataclasses import replace
from importlib.metadata import EntryPoint
from io import StringIO
from uuid import uuid4

import pytest
from django.core.management import call_command
from django.test import Client

from agents.models.custom_agents import Agent
from agents.models.tools import AllowedTarget, ToolCall
from agents.tools import allowlists, policy, registry, rules
from agents.tools.contract import Arguments, Caller, Tool
from qadra import connections
from qadra.core import eventloop, members
from qadra.core.actors import Actor
from qadra.core.errors import Forbidden, Invalid, QadraError
from tests.api import Api
from tests.graphs import line, node
from tests.pages.conftest import visit
from tests.tools.conftest import allow, call, tenant

POLICY = "/admin/agents/toolrule/"


class Words(Arguments):
    text: str


async def _echo(call):
    await asyncio.sleep(10 if call.arguments.text == "slowly" else 0)
    return {"said": call.arguments.text, "ratio": 1 / len(call.arguments.text)}


ECHO = Tool(name="echo", description="Says it back.", run=_echo, arguments=Words, risky=False, seconds=0.3)


def names(member, query=""):
    return {tool["name"] for tool in member.get(f"/tools{query}")["results"]}


def test_a_member_is_shown_the_tools_that_they_may_use(user, operator, docker):
    assert Api(None).send("GET", "/tools").status_code == 401
    assert ("sql_query" in names(user), "read_log" in names(user)) == (True, False)
    assert names(operator, "?agent=data") == {"sql_schema", "sql_query"}
    [restart] = [tool for tool in operator.get("/tools")["results"] if tool["name"] == "restart_container"]
    assert (restart["risky"], restart["targets"], restart["agents"]) == (True, ["checkout", "console"], ["ops"])


def test_what_is_not_listed_is_refused_and_every_call_is_traced(user, operator, outsider, docker):
    assert 'did you mean "docker_read"' in call(operator, "docker_reed", expect=404)["message"]
    call(user, "docker_read", "checkout", expect=403)
    call(operator, "docker_read", "checkout", agent="data", expect=403)
    call(operator, "docker_read", "checkout", agent="nobody", expect=403)
    call(operator, "docker_read", "database", expect=403)
    call(outsider, "docker_read", "checkout", expect=403)
    call(operator, "docker_read", expect=400)
    call(operator, "docker_read", "checkout", lines=0, expect=400)
    call(operator, "restart_container", "checkout", expect=403)
    call(operator, "sql_query", "demo", sql="DROP TABLE orders", expect=400)
    assert not docker.requests
    operator.post("/tools/docker_read/execute", {"target": "checkout"}, headers={"X-Request-ID": "mine"})
    last, *refused = operator.get("/tools/calls")["results"]
    assert (last["outcome"], last["called_by"], last["target"], last["request_id"]) == (
        "ok",
        "olive",
        "checkout",
        "mine",
    )
    assert {trace["outcome"] for trace in refused} == {"refused"}
    assert [trace["code"] for trace in refused[::-1]] == [
        *("unknown_tool", "tool_refused", "tool_refused", "tool_refused", "target_refused"),
        *("invalid", "invalid", "approval_required", "sql_refused"),
    ]
    assert "docker_reed" in visit(operator).get("/admin/agents/toolcall/").words
    user.get("/tools/calls", expect=403)


def test_the_trace_of_a_call_in_a_run_repeats_nothing_that_was_asked(transactional_db):
    caller = Caller(actor=Actor.system(tenant()), agent="data", run_id=uuid4())
    for target in ("demo", "my_diagnosis"):
        with pytest.raises(QadraError, match="my_diagnosis"):
            eventloop.submit(policy.call(caller, "sql_query", target, {"sql": "SELECT my_diagnosis"})).result()
    assert [trace.outcome for trace in ToolCall.objects.order_by("created_at")] == ["failed", "refused"]
    assert "my_diagnosis" not in str(list(ToolCall.objects.values()))


def test_a_tool_that_hangs_or_breaks_fails_its_call_alone(operator, register):
    register(ECHO)
    assert "no result within 0.3 s" in call(operator, "echo", text="slowly", expect=502)["message"]
    assert "ZeroDivisionError" in call(operator, "echo", text="", expect=502)["message"]
    assert call(operator, "echo", text="token=abcd")["said"] == "token=[redacted]"


def test_another_package_adds_a_tool_through_an_entry_point(operator, register, monkeypatch):
    monkeypatch.setattr(registry, "entry_points", lambda group: [EntryPoint("echo", f"{__name__}:ECHO", group)])
    register()
    assert operator.run(line(node("Tool", tool="echo", arguments={"text": "hi"})))["output"]["n1"]["said"] == "hi"


def test_an_admin_edits_the_policy_of_their_own_tenant(admin, operator, user, outsider):
    assert visit(operator).get(POLICY).status_code == 403
    assert visit(operator).post(f"{POLICY}?tool=host_snapshot", {"enabled": "on"}).status_code == 403
    browser = visit(admin)
    assert browser.get(f"{POLICY}?tool=host_snapshot").page.select_one("[name=roles]")["value"] == "operator"
    browser.submit(f"{POLICY}?tool=host_snapshot", {"enabled": "on", "roles": "user"})
    browser.submit(f"{POLICY}?tool=sql_query", {"enabled": "on", "risky": "on"})
    assert "sql_schema off" in browser.submit(f"{POLICY}?tool=sql_schema", {"roles": ""}).words
    assert call(user, "host_snapshot")["cpus"]
    call(operator, "host_snapshot", agent="ops", expect=403)
    assert call(operator, "sql_query", "demo", sql="SELECT 1", expect=403)["code"] == "approval_required"
    assert "turned off" in call(admin, "sql_schema", "demo", expect=403)["message"]
    assert call(outsider, "sql_schema", "demo")["tables"]


def test_no_admin_can_take_the_approval_off_a_restart(admin, docker):
    visit(admin).submit(f"{POLICY}?tool=restart_container", {"enabled": "on"})
    assert call(admin, "restart_container", "checkout", expect=403)["code"] == "approval_required"
    with pytest.raises(Invalid, match="always needs an approval"):
        rules.set_rule(Actor.system(tenant()), "restart_container", enabled=True, risky=False, agents=[], roles=[])


def test_only_whoever_runs_the_installation_sets_an_allowlist(admin, member, tmp_path):
    path, given = "/admin/agents/allowedtarget/add/", {"tenant": admin.tenant.pk, "tool": "read_log", "name": "app"}
    assert visit(admin).post(path, given | {"value": str(tmp_path)}).status_code == 403
    with pytest.raises(Forbidden):
        allowlists.allow(Actor.of(members.named(admin.tenant, "ada")), "read_log", "app", str(tmp_path))
    root = member("root", "admin")
    root.user.is_superuser = True
    root.user.save()
    assert "needs its full path" in visit(root).submit(path, given | {"value": "app.log"}).words
    visit(root).submit(path, given | {"value": str(tmp_path)})
    assert AllowedTarget.objects.get().value == str(tmp_path)


def test_a_tenants_own_agent_has_just_the_tools_that_it_was_given(transactional_db):
    Agent.objects.create(tenant=tenant(), name="watcher", instructions="Watch.", tools=["read_log"])
    caller = Caller(actor=Actor.system(tenant()), agent="watcher")
    assert [offer.tool.name for offer in policy.available(caller)] == ["read_log"]
    assert policy.available(replace(caller, agent="other")) == []


def test_a_flow_lends_a_connection_only_if_whoever_saved_it_could_use_it(member, operator, user, tmp_path):
    (tmp_path / "pay.db").touch()
    connections.save(tenant(), "pay", f"sqlite:///{tmp_path}/pay.db", roles=["finance"])
    fay = member("fay", "operator", "finance")
    named, computed, declared = (
        line(node("Tool", tool="sql_schema", **data))
        for data in ({"target": "pay"}, {"target": "{{ 'pay' }}"}, {"target": "{{ 'pay' }}", "connection": "pay"})
    )
    call(operator, "sql_schema", "pay", expect=403)
    assert 'must name it in "connection"' in fay.run(operator.save(computed))["error"]
    for flow in (named, declared):
        operator.post("/flows", {"name": "pay", "flow_data": flow}, expect=403)
        assert user.run(fay.save(flow))["status"] == "completed"


def test_a_node_runs_a_fixed_query_with_bound_parameters(operator, user):
    fixed = {"sql": "SELECT city FROM customers WHERE name = :name", "parameters": {"name": "{{ who }}"}}
    flow = operator.save(line(node("Tool", tool="sql_query", target="demo", arguments=fixed)))
    assert user.run(flow, {"who": "Kanne & Co"})["output"]["n1"]["rows"] == [["München"]]
    assert user.run(flow, {"who": "' OR 1 --"})["output"]["n1"]["rows"] == []
    pasted = operator.save(line(node("Tool", tool="sql_query", target="demo", arguments={"sql": "SELECT '{{ who }}'"})))
    assert "write :name" in pasted["problems"][0]["message"]


def command(*arguments):
    call_command(*arguments, "--json", stdout=(printed := StringIO()))
    return json.loads(printed.getvalue())


def test_the_commands_allow_call_and_disallow(transactional_db, tmp_path):
    (tmp_path / "app.log").write_text("hello\n")
    command("tool", "allow", "read_log", "app", str(tmp_path / "app.log"))
    assert command("tool", "call", "read_log", "app")["result"]["lines"] == ["hello"]
    command("tool", "disallow", "read_log", "app")
    assert [tool["targets"] for tool in command("tool", "list")["results"] if tool["name"] == "read_log"] == [[]]


def test_removing_a_connection_takes_its_targets_along(docker):
    allow("docker_read", "other")
    assert AllowedTarget.objects.filter(name="other").exists()
    command("connection", "remove", "engine")
    assert not AllowedTarget.objects.exists()


def test_the_sql_command_finds_a_file_from_any_folder_and_exits_2_on_a_refusal(transactional_db, tmp_path, monkeypatch):
    (tmp_path / "shop.db").touch()
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path)
        command("connection", "add", "shop", "sqlite:///shop.db")
    assert command("sql", "shop", "SELECT :n + 1 AS n", "--parameters", '{"n": 1}')["rows"] == [[2]]
    for connection, query, code in (("shop", "DROP TABLE t", 2), ("shoe", "SELECT 1", 2), ("shop", "SELECT gone", 1)):
        with pytest.raises(SystemExit, match=str(code)):
            command("sql", connection, query)


def test_mcp_lists_no_flow_that_the_policy_would_refuse(operator):
    def listed():
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        headers = {**operator.headers, "Accept": "application/json, text/event-stream"}
        return len(Client().post("/mcp", body, "application/json", headers=headers).json()["result"]["tools"])

    operator.save(line())
    for enabled, risky, count in ((True, False, 1), (False, False, 0), (True, True, 0)):
        rules.set_rule(Actor.system(tenant()), "run_flow", enabled=enabled, risky=risky, agents=[], roles=[])
        assert listed() == count
