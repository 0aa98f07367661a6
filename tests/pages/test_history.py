"""The History page of a record in the admin."""

from django.contrib.admin.models import CHANGE, LogEntry
from django.core.management import call_command

from flows.models import Flow
from qadra.core import members
from tests.graphs import graph, line, sets
from tests.pages.conftest import visit
from tests.triggers.conftest import add, change


def history(who, path):
    """Return the rows of a record's history without their times, newest first."""
    rows = visit(who).get(f"/admin/{path}/history/").page.select("#change-history tbody tr")
    return [" ".join(" ".join(cell.get_text(" ") for cell in row.select("td")).split()) for row in rows]


def test_a_flows_history_has_the_changes_made_by_every_route(operator, admin, approver, outsider):
    flow, browser = operator.save(line(sets(a=1)), name="payroll"), visit(admin)
    page = f"flows/flow/{flow['id']}"
    operator.call("PATCH", f"/flows/{flow['id']}", {"flow_data": line(sets(a=2), sets(b=1))})
    browser.post(f"/admin/{page}/change/", browser.fill(f"/admin/{page}/change/", is_active=[]))
    operator.call("PATCH", f"/flows/{flow['id']}", {"description": "Monthly"})
    *changes, added = history(approver, page)
    assert changes == [
        "olive changed the flow description: → Monthly version: 2 → 3",
        "ada changed the flow is active: True → False",
        "olive changed the flow version: 1 → 2 graph: added node n2, edge n1 to n2, edge n2 to end; changed node n1; "
        "removed edge n1 to end",
    ]
    assert added.startswith("olive added the flow name: payroll")
    assert visit(outsider).get(f"/admin/{page}/history/").status_code == 302


def test_the_history_of_a_malformed_graph_opens(operator):
    flow = operator.save({"nodes": [7, {"id": []}], "edges": "none"})
    operator.call("PATCH", f"/flows/{flow['id']}", {"flow_data": graph("start")})
    assert "added node start" in history(operator, f"flows/flow/{flow['id']}")[0]


def test_a_members_history_has_their_roles_and_their_password(admin, user):
    call_command("user", "add", "uma", "--role", "finance")
    browser, page = visit(admin), f"core/member/{members.named(admin.tenant, 'uma').pk}"
    browser.post(f"/admin/{page}/change/", browser.fill(f"/admin/{page}/change/", new_password="on"))
    rows = history(admin, page)
    assert rows[0].startswith("ada changed the user password:")
    assert 'command line changed the member roles: ["user"] → ["user","finance"]' in rows


def test_a_triggers_history_has_each_of_its_settings(operator):
    hook = add(operator, condition="body.ok")
    change(operator, hook, condition="true")
    assert history(operator, f"triggers/trigger/{hook['id']}")[0].endswith("condition: body.ok → true")


def test_a_documents_history_has_its_readers_and_the_audit_log_does_not_name_it(operator, admin):
    given = {"title": "Layoffs", "text": "In May.", "users": ["olive"]}
    document = operator.post("/knowledge/documents", given, expect=None)
    operator.post("/knowledge/documents", given | {"text": "In June."}, expect=None)
    operator.call("PATCH", f"/knowledge/documents/{document['id']}", {"roles": ["hr"], "users": ["olive"]})
    assert history(operator, f"knowledge/document/{document['id']}") == [
        "olive changed the document readers: @olive → hr or @olive",
        "olive changed the document content: hidden → hidden",
        "olive added the document readers: @olive",
    ]
    assert "Layoffs" not in visit(admin).get("/admin/core/auditentry/").words


def test_what_an_earlier_release_noted_is_still_shown(operator):
    flow = Flow.objects.get(pk=operator.save(line())["id"])
    LogEntry.objects.log_actions(operator.user.pk, [flow], CHANGE, [{"changed": {"fields": ["Is tool"]}}])
    assert "olive Changed Is tool." in visit(operator).get(f"/admin/flows/flow/{flow.pk}/history/").words


def test_a_record_that_nobody_edits_offers_no_history(operator):
    fact = operator.post("/knowledge/triples", {"subject": "a", "predicate": "is", "object": "b"}, expect=None)
    pages = [f"knowledge/triple/{fact['id']}", f"flows/flow/{operator.save(line())['id']}"]
    links = [visit(operator).get(f"/admin/{page}/change/").page.select(".historylink") for page in pages]
    assert list(map(len, links)) == [0, 1]
