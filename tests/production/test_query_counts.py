"""Every list takes as many queries when it is long as when it is short. A new list needs a row here."""

import re
import threading
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta
from io import StringIO
from unittest.mock import patch

import psycopg
import pytest
from django.apps import apps
from django.contrib import admin as django_admin
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.utils import timezone

from tests.graphs import asks, graph, line, node
from tests.pages.conftest import visit
from tests.production.world import FAILING_ITEMS, QUESTION, World, unique

SMALL, LARGE = 1, 2
"""The two sizes are counted in batches of records. The larger must still fit on the first page of each list."""

# A CLOSED list shows an approver nothing, or nothing that grows. A page also has the selector of its rows.
OPEN, CLOSED = False, True
API = [
    ("/agents", OPEN),
    ("/approvals", OPEN),
    ("/budgets", CLOSED),
    ("/connections", OPEN),
    ("/conversations", OPEN),
    ("/conversations/{flow_chat}/messages", OPEN),
    ("/conversations/{agent_chat}/messages", OPEN),
    ("/flows", OPEN),
    ("/flows/{flow}/cases", CLOSED),
    ("/flows/{flow}/dependents", CLOSED),
    ("/flows/{flow}/draft/replaced", CLOSED),
    ("/flows/{flow}/triggers", CLOSED),
    ("/flows/{flow}/versions", OPEN),
    ("/flows/examples", OPEN),
    ("/flows/executions", OPEN),
    ("/flows/executions?detail=brief", OPEN),
    ("/flows/executions?search=hello", OPEN),
    ("/flows/executions/{execution}/events", OPEN),
    ("/flows/executions/{batch}/failed-items", OPEN),
    ("/flows/node-types", OPEN),
    ("/flows/publish-requests", OPEN),
    ("/flows/questions", OPEN),
    ("/knowledge/documents", OPEN),
    ("/knowledge/triples", OPEN),
    ("/notices/deliveries", CLOSED),
    ("/notices/hooks", CLOSED),
    ("/runs", OPEN),
    ("/tools", CLOSED),
    ("/tools/calls", CLOSED),
    ("/triggers/{trigger}/firings", CLOSED),
]
PAGES = [
    ("/inbox/", "article.card", OPEN),
    ("/inbox/decided/", ".inbox-row", OPEN),
    ("/flows/{flow}/triggers/", "article.trigger", CLOSED),
    ("/triggers/{trigger}/", "tbody tr", CLOSED),
    ("/knowledge/", ".documents li", OPEN),
    ("/knowledge/?q=pets", "article.hit", OPEN),
    ("/chat/", ".recent a", OPEN),
    ("/chat/{flow_chat}/", ".entries .question form", OPEN),
    ("/chat/{agent_chat}/", ".entries .reply", OPEN),
    ("/spend/", "tbody tr", CLOSED),
    ("/tokens/", "tbody tr", OPEN),
]
django_admin.autodiscover()  # otherwise nothing is registered until the first request
CHANGELISTS = [f"/admin/{model._meta.app_label}/{model._meta.model_name}/" for model in django_admin.site._registry]
OPEN_CHANGELISTS = ["/admin/flows/flow/", "/admin/flows/execution/", "/admin/approvals/approval/"]
LISTS = [
    *((f"/api{path}", "results", is_closed) for path, is_closed in API),
    ("/api/conversations/{flow_chat}", "messages", OPEN),
    *PAGES,
    *((path, "#result_list tbody tr", path not in OPEN_CHANGELISTS) for path in CHANGELISTS),
]
FIXED_LENGTH = ["/api/flows/examples", "/api/flows/node-types", "/api/flows/{flow}/dependents"]
"""These list what comes with Qadra, or one row for each kind of thing, so no record makes them longer."""

SIGN_OFF = graph("start>sign:approved>end", sign=node("Approval", role="approver"))
SEARCHES = line(node("SpoFilter", predicate="feeds"), asks())
SLEEPS = line(node("Wait", seconds=3600))
OF_THE_WORLD = ("firing", "document", "triple", "approval", "message", "token", "agent", "rule", "target", "call")


def rows_of(label):
    return apps.get_model(label).objects


class Records:
    """The records that `viewer` lists. Each batch has its own author, flows, readers, parents and tenant."""

    def __init__(self, viewer, member, service_url):
        self.viewer, self.member, self.service_url = viewer, member, service_url
        self.items, builder = [], member("bea", "admin")
        flow = builder.save(QUESTION)["id"]
        self.parents = {
            "flow": flow,
            "trigger": builder.post(f"/flows/{flow}/triggers", {"name": "first", "kind": "webhook"})["id"],
            "execution": viewer.run(builder.save(line(*[asks()] * (LARGE + 1))))["id"],
            "flow_chat": viewer.post("/conversations", {"flow_id": flow})["id"],
            "agent_chat": viewer.post("/conversations", {"agent": "knowledge"})["id"],
        }

    def add_batch(self):
        author = self.member(unique(), "admin")
        self.member(unique(), "admin", tenant=unique())
        world = World(self.viewer, author, self.service_url)
        for record in (*OF_THE_WORLD, "budget", "model_connection", "publish_request"):
            world[record]
        self.add_knowledge(author)
        self.add_executions(author)
        self.add_to_the_flow(author, world)
        self.add_runs(author, world)
        self.add_tools(world)
        notice = rows_of("notices.Delivery").get(pk=world.delivery).notice
        rows_of("notices.Delivery").create(notice=notice, hook_id=world.hook, status="sent")
        rows_of("notices.Delivery").create(notice=notice, user=author.user, status="sent")

    def add_knowledge(self, author):
        for readers in ({"users": [author.user.username, self.viewer.user.username]}, {"roles": ["admin", unique()]}):
            author.post("/knowledge/documents?wait=60", {"title": unique(), "text": "The pets are fed.", **readers})
            author.post("/knowledge/triples", {"subject": unique(), "predicate": "feeds", "object": "pets", **readers})

    def add_executions(self, author):
        """They are paused, running, children, retries, and withheld for what they have read."""
        viewer = self.viewer
        assert author.run(SIGN_OFF)["status"] == "paused"
        assert author.run(SEARCHES)["status"] == "paused"
        assert viewer.run(author.save(line(node("SubFlow", flow=SEARCHES))))["status"] == "paused"
        failed = author.run(line(node("SetState", values={"a": "{{ unset }}"})))
        assert author.post(f"/flows/executions/{failed['id']}/retry?wait=60")["status"] == "failed"
        viewer.until(viewer.start(author.save(SLEEPS)), lambda now: now["node_states"]["n1"]["status"] == "waiting")
        assert viewer.answer({"id": self.parents["execution"]})["status"] == "paused"
        viewer.post(f"/approvals/{author.run(SIGN_OFF)['waiting'][0]['wait_id']}/approve")
        self.items.append(len(self.items))
        self.parents["batch"] = viewer.run(author.save(FAILING_ITEMS), {"items": self.items})["id"]
        viewer.post(f"/conversations/{self.parents['flow_chat']}/messages", {"content": "Hello"})

    def add_to_the_flow(self, author, world):
        flow = self.parents["flow"]
        author.call("PATCH", f"/flows/{flow}", {"description": unique()})
        author.call("PUT", f"/flows/{flow}/draft", {"flow_data": line()})
        author.call("DELETE", f"/flows/{flow}/draft")
        author.post(f"/flows/{flow}/cases", {"name": unique()})
        author.post(f"/flows/{flow}/triggers", {"name": unique(), "kind": "schedule", "cron": "0 0 29 2 *"})
        webhook = author.post(f"/flows/{flow}/triggers", {"name": unique(), "kind": "webhook"})["id"]
        for trigger in (webhook, self.parents["trigger"]):
            rows_of("triggers.Firing").create(
                trigger_id=trigger, flow_id=flow, outcome="started", execution_id=world.failed
            )

    def add_runs(self, author, world):
        """Each has drawn on documents, and one has a parent."""
        run = author.post("/agents/knowledge/ask", {"question": "Are the pets fed?"})
        rows_of("agents.Run").filter(pk=run["id"]).update(parent=world.ended_run)
        reply = self.viewer.post(f"/conversations/{self.parents['agent_chat']}/messages", {"content": "Are pets fed?"})
        assert run["sources"]
        assert reply["run"]["sources"]

    def add_tools(self, world):
        """No server is called: the MCP server's tools are written as if they had been listed a moment ago."""
        name, tenant = unique(), self.viewer.tenant
        call_command("connection", "add", name, self.service_url, "--kind", "docker", stdout=StringIO())
        call_command("tool", "allow", "docker_read", name, "--connection", name, stdout=StringIO())
        rows_of("core.Connection").filter(pk=world.connection).update(kind="mcp")
        server = tenant.connections.get(pk=world.connection)
        rows_of("agents.McpListing").create(
            connection=server,
            address=server.address,
            tools=[{"name": "find", "description": "Finds.", "schema": {"type": "object"}}],
            due=timezone.now() + timedelta(days=1),
        )


@contextmanager
def statements():
    """Gives a list of the statements that this thread sends. A worker's are in other threads, and are left out."""
    sent, thread, send_directly = [], threading.current_thread(), psycopg.Cursor.execute

    def through_django(send, sql, *arguments):
        sent.append(sql)
        return send(sql, *arguments)

    def past_django(cursor, sql, *arguments, **options):
        """On PostgreSQL `db.sql` uses a raw cursor, which Django knows nothing of."""
        if isinstance(cursor, psycopg.RawCursor) and threading.current_thread() is thread:
            sent.append(sql.decode())
        return send_directly(cursor, sql, *arguments, **options)

    with connection.execute_wrapper(through_django), patch.object(psycopg.Cursor, "execute", past_django):
        yield sent


def measure(browser, path, rows):
    """Gives the number of rows in a list, and the statements that were sent for it."""
    with statements() as sent:
        response = browser.get(path)
    assert response.status_code == 200, path
    assert sent, f"no statement was seen for {path}"
    return len(response.json()[rows] if path.startswith("/api/") else response.page.select(rows)), sent


def tally(sent):
    """Counts statements by their shape, without their columns or the length of their lists of values."""
    return Counter(re.sub(r"SELECT .*? FROM", "… FROM", str(sql)).replace("%s, ", "")[:120] for sql in sent)


@pytest.mark.parametrize("role", ["admin", "approver"])
def test_no_list_takes_more_queries_when_it_has_more_rows(member, service, model, settings, role):
    settings.QADRA_EMBEDDING_MODEL, settings.QADRA_URL = "off", "http://testserver"
    model.default = lambda asked: "They are fed [1]."
    viewer = member("vera", role)
    viewer.user.is_superuser = role == "admin"
    viewer.user.save()
    records, browser = Records(viewer, member, service.url), visit(viewer)
    lists = {path: rows for path, rows, is_closed in LISTS if role == "admin" or not is_closed}

    def measure_all(*, after_adding):
        for _ in range(after_adding):
            records.add_batch()
        return {path: measure(browser, path.format_map(records.parents), rows) for path, rows in lists.items()}

    small, large, wrong = measure_all(after_adding=SMALL), measure_all(after_adding=LARGE - SMALL), []
    for path in lists:
        (few, for_few), (many, for_many) = small[path], large[path]
        if not (0 < few == many if path in FIXED_LENGTH else 0 < few < many):
            wrong.append(f"{path} had {few} rows and then {many}, so its count proves nothing")
        if len(for_few) != len(for_many):
            counts = f"{len(for_few)} queries for {few} rows and {len(for_many)} for {many}"
            wrong.append(f"{path} took {counts}; the extra ones are {list(tally(for_many) - tally(for_few))}")
    assert not wrong, "\n".join(wrong)


def test_every_list_in_the_openapi_schema_is_counted():
    schema = Client().get("/api/schema", headers={"Accept": "application/json"}).json()

    def is_list(operation):
        reply = operation["responses"].get("200", {}).get("content", {}).get("application/json", {}).get("schema", {})
        reply = schema["components"]["schemas"][reply["$ref"].rpartition("/")[2]] if "$ref" in reply else reply
        return reply.get("type") == "array" or "results" in reply.get("properties", {})

    def route(path):
        return re.sub(r"\{\w+\}", "{id}", path.partition("?")[0])

    listed = {route(path) for path, methods in schema["paths"].items() if "get" in methods and is_list(methods["get"])}
    assert listed == {route(f"/api{path}") for path, _ in API}


def test_the_admins_changelists_are_found():
    assert set(OPEN_CHANGELISTS) < set(CHANGELISTS)
