"""Forms whose record was changed after they were opened."""

from agents.models.custom_agents import Agent
from agents.tools import rules
from qadra import connections
from qadra.core import members
from qadra.core.actors import Actor
from tests.graphs import line
from tests.pages.conftest import values_of, visit
from tests.triggers.conftest import add, call, change

REFUSAL = "Nothing was saved, because this was changed after you opened the form"


def refused(browser, path, form):
    response = browser.post(path, form)
    assert REFUSAL in response.words
    return response


def test_a_stale_member_form_does_not_bring_back_a_revoked_role(admin, member):
    browser, sam = visit(admin), members.named(member("sam", "admin").tenant, "sam")
    path = f"/admin/core/member/{sam.pk}/change/"
    stale = browser.fill(path, email="sam@example.com")
    browser.post(path, browser.fill(path, built_in="user"))

    again = refused(browser, path, stale)
    assert "Meanwhile this became “user”." in again.words
    sam = members.named(admin.tenant, "sam")
    assert (sam.roles, sam.user.email) == (["user"], "")

    assert browser.post(path, values_of(again)).status_code == 302
    sam = members.named(admin.tenant, "sam")
    assert (sam.roles, sam.user.email) == (["user"], "sam@example.com")


def test_a_field_that_both_changed_keeps_what_was_typed_and_says_what_it_would_replace(admin):
    agent = Agent.objects.create(tenant=admin.tenant, name="helper", instructions="One.\nTwo.")
    browser, path = visit(admin), f"/admin/agents/agent/{agent.pk}/change/"
    stale = browser.fill(path, description="Mine")
    browser.post(path, browser.fill(path, description="Theirs", instructions="Three."))
    again = refused(browser, path, stale)
    assert "became “Theirs”. Saving again replaces that" in again.words
    browser.post(path, values_of(again))
    agent.refresh_from_db()
    assert (agent.description, agent.instructions) == ("Mine", "Three.")


def test_a_flows_form_minds_a_change_by_the_api_but_not_one_that_it_cannot_undo(operator):
    flow, browser = operator.save(line()), visit(operator)
    path = f"/admin/flows/flow/{flow['id']}/change/"
    form = browser.fill(path, is_tool=[])
    operator.call("PATCH", f"/flows/{flow['id']}", {"description": "Edited on the canvas"})
    assert browser.post(path, form).status_code == 302
    form = browser.fill(path, is_tool="on")
    operator.call("PATCH", f"/flows/{flow['id']}", {"run_roles": ["finance"], "is_active": False})
    browser.post(path, values_of(refused(browser, path, form)))
    saved = operator.get(f"/flows/{flow['id']}")
    assert (saved["run_roles"], saved["is_active"], saved["is_tool"]) == (["finance"], False, True)


def test_a_change_to_a_secret_that_the_form_does_not_show_counts(root):
    crm, browser = connections.save(root.tenant, "crm", "https://me:first-one@crm.invalid"), visit(root)
    path = f"/admin/core/connection/{crm.pk}/change/"
    stale = browser.fill(path, url="https://me:typed-one@crm.invalid")
    connections.save(root.tenant, "crm", "https://me:second-one@crm.invalid")
    again = refused(browser, path, stale)
    assert values_of(again)["url"] == stale["url"]
    assert b"second-one" not in again.content


def test_a_stale_policy_form_does_not_lift_the_need_for_approval(admin):
    browser, path = visit(admin), "/admin/agents/toolrule/?tool=host_snapshot"
    stale = browser.fill(path, roles="ops")
    rules.set_rule(Actor.system(admin.tenant), "host_snapshot", enabled=True, risky=True, agents=[], roles=[])
    browser.post(path, values_of(refused(browser, path, stale)))
    tool = rules.named(admin.tenant, "host_snapshot").tool
    assert (tool.risky, tool.roles) == (True, ["ops"])


def test_a_stale_form_does_not_open_a_document_to_everyone(operator, user):
    document = operator.post("/knowledge/documents", {"title": "Pay", "text": "Ninety."}, expect=None)
    browser, path = visit(operator), f"/admin/knowledge/document/{document['id']}/change/"
    stale = browser.fill(path)
    operator.call("PATCH", f"/knowledge/documents/{document['id']}", {"roles": ["operator"]})
    refused(browser, path, stale)
    user.get(f"/knowledge/documents/{document['id']}", expect=404)


def test_a_triggers_form_keeps_even_a_typed_secret(operator):
    hook, browser = add(operator), visit(operator)
    path = f"/triggers/{hook['id']}/"
    stale = browser.fill(path, secret="issued-by-the-sender")
    change(operator, hook, condition="body.ok")
    browser.post(path, values_of(refused(browser, path, stale)))
    assert call(hook | {"secret": "issued-by-the-sender"}, {"ok": False}, expect=None)["outcome"] == "ignored"
