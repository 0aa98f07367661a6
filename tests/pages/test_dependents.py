"""What a page says before something is deleted."""

from django.contrib import admin as django_admin

from agents.models.custom_agents import Agent
from agents.tools import allowlists
from qadra import connections
from qadra.core import members
from qadra.core.actors import Actor
from tests.graphs import asks, line, node
from tests.pages.conftest import visit
from tests.standins.mcp_server import TOKEN, Tracker
from tests.triggers.conftest import add, change

USERS = "Flows that use it, and will fail there"


def dependents(who, path):
    """Return each heading of the page that asks before deleting, with the names under it or else its count."""
    found = {}
    for section in visit(who).get(f"/admin/{path}/delete/").page.select(".dependents"):
        effect, _, count = section.h2.text.rpartition(": ")
        found[effect] = [item.text for item in section.select("li")] or int(count)
    return found


def test_a_connection_names_the_flows_that_use_it_and_no_others(root, outsider):
    crm = connections.save(root.tenant, "crm", "https://crm.invalid")
    calls = line(node("Http", connection="crm"))
    root.save(calls, name="direct")
    root.save(line(node("SubFlow", flow=calls)), name="inline")
    root.save(line(node("Http", connection="crm2")), name="another")
    outsider.save(calls, name="foreign")
    assert dependents(root, f"core/connection/{crm.pk}") == {USERS: ["direct", "inline"]}


def test_a_connection_names_its_targets_and_whatever_reaches_it_through_them(root):
    system = Actor.system(root.tenant)
    engine = connections.save(root.tenant, "engine", "http://a.invalid", kind="docker")
    connections.save(root.tenant, "spare", "http://b.invalid", kind="docker")
    checkout = allowlists.allow(system, "restart_container", "checkout", "", "engine")
    allowlists.allow(system, "restart_container", "search", "", "spare")
    Agent.objects.create(tenant=root.tenant, name="medic", instructions="Heal.", tools=["restart_container"])
    for name, target in (("fixed", "checkout"), ("chosen", "{{ which }}"), ("elsewhere", "search")):
        root.save(line(node("Tool", tool="restart_container", target=target)), name=name)
    root.save(line(node("Agent", agent="medic", prompt="Help")), name="asks")
    root.post("/approvals", {"tool": "restart_container", "target": "checkout"}, expect=201)
    assert dependents(root, f"core/connection/{engine.pk}") == {
        "Allowed targets that are deleted with it": ["restart_container on checkout"],
        "Tools that can no longer reach it": ["restart_container"],
        "Agents that have one of these tools": ["medic", "ops"],
        "Flows that may reach it through one of these targets or agents": ["asks", "chosen", "fixed"],
        "Open approvals whose action can no longer be carried out": 1,
    }
    assert ["chosen", "fixed"] in dependents(root, f"agents/allowedtarget/{checkout.pk}").values()


def test_an_mcp_connection_names_its_tools(root):
    with Tracker() as server:
        headers = {"Authorization": f"Bearer {TOKEN}"}
        tracker = connections.save(root.tenant, "tracker", server.url, kind="mcp", headers=headers)
    root.save(line(node("Tool", tool="tracker__close_issue")), name="closes")
    found = dependents(root, f"core/connection/{tracker.pk}")
    assert "tracker__close_issue" in found["Tools that go with it"]
    assert found[USERS] == ["closes"]


def test_a_database_names_the_flows_that_ask_the_data_agent_without_naming_one(root):
    shop = connections.save(root.tenant, "shop", "postgres://db.invalid/shop")
    for name, connection in (("default", None), ("named", "shop"), ("other", "demo")):
        root.save(line(node("Agent", agent="data", prompt="How many?", connection=connection)), name=name)
    found = dependents(root, f"core/connection/{shop.pk}")
    assert found[USERS] == ["named"]
    assert found["Flows that may reach it through one of these targets or agents"] == ["default"]


def test_a_flow_names_the_flows_that_run_it_and_its_triggers(operator):
    child = operator.save(line(), name='Prüfung "A"')
    operator.save(line(node("SubFlow", flow=child["name"])), name="parent")
    add(operator, child, name="nightly", cron="0 0 1 1 *")
    assert dependents(operator, f"flows/flow/{child['id']}") == {
        "Flows that run it, and will fail there": ["parent"],
        "Triggers that are deleted with it": ["nightly (schedule)"],
    }
    assert operator.get(f"/flows/{child['id']}/dependents")["results"][0]["names"] == ["parent"]


def test_an_agent_names_its_flows_and_counts_its_conversations(admin):
    agent = Agent.objects.create(tenant=admin.tenant, name="helper", instructions="Help.")
    admin.save(line(node("Agent", agent="helper", prompt="Hello")), name="asks")
    chat = admin.post("/conversations", {"agent": "helper"})
    page = f"agents/agent/{agent.pk}"
    assert dependents(admin, page) == {USERS: ["asks"], "Conversations that stay, but cannot go on": 1}
    visit(admin).post(f"/admin/{page}/delete/", visit(admin).fill(f"/admin/{page}/delete/"))
    admin.post(f"/conversations/{chat['id']}/messages", {"content": "Hello"}, expect=404)


def test_a_member_names_their_triggers_which_are_then_shown_as_blocked(admin, operator):
    flow, browser = operator.save(line(asks()), name="report"), visit(admin)
    schedule = add(operator, flow, name="yearly", cron="0 0 1 1 *")
    add(operator, flow, name="ci")
    operator.run(flow)
    page = f"core/member/{members.named(admin.tenant, 'olive').pk}"
    found = {effect.split()[0]: things for effect, things in dependents(admin, page).items()}
    assert found["Triggers"] == ["ci (webhook of report)", "yearly (schedule of report)"]
    assert (len(found["Tokens"]), found["Their"]) == (1, 1)

    browser.post(f"/admin/{page}/delete/", browser.fill(f"/admin/{page}/delete/"))
    for path in (f"/flows/{flow['id']}/triggers/", "/admin/triggers/trigger/"):
        assert [badge.text for badge in browser.get(path).page.select("main .badge")] == ["blocked", "blocked"]
    for path in (f"/flows/{flow['id']}/triggers/", f"/admin/triggers/trigger/{schedule['id']}/change/"):
        assert "has left; choose another" in browser.get(path).words
    assert admin.get(f"/triggers/{schedule['id']}")["status"] == "blocked"
    assert change(admin, schedule, run_as="ada")["status"] == "active"


def test_no_list_deletes_in_bulk_without_that_page(root):
    browser = visit(root)
    for model in django_admin.site._registry:
        page = browser.get(f"/admin/{model._meta.app_label}/{model._meta.model_name}/").page
        assert not page.select("option[value*=delete]")
