"""Every route, admin page and socket, as each role, as another tenant and as nobody. A new one needs a row here."""

import asyncio
import re
from uuid import uuid4

import pytest
from channels.testing import WebsocketCommunicator
from django.contrib import admin as django_admin
from django.test import Client
from django.urls import get_resolver, resolve

from agents.tools import allowlists
from flows.api import websocket
from qadra import connections
from qadra.asgi import application
from qadra.core.actors import Actor
from tests.api import Api
from tests.production.world import QUESTION, TRIED, World, unique
from tests.standins.docker import Docker

# `owner` has the role user, and started the executions, runs and conversations. `outsider` is another tenant's admin.
ADMINS = {"admin"}
OPERATORS, APPROVERS, OWNER = ADMINS | {"operator"}, ADMINS | {"approver"}, {"owner"}
STAFF, OVERSEERS = OPERATORS | APPROVERS, OPERATORS | OWNER
MEMBERS = STAFF | OWNER | {"user"}
SUPERUSER = set()

RESTART = {"tool": "restart_container", "target": "checkout"}
API = [
    ("GET", "/me", MEMBERS),
    ("GET", "/connections", MEMBERS),
    ("POST", "/connections", ADMINS, lambda: {"name": unique(), "kind": "model", "provider": "openai"}),
    ("GET PATCH DELETE", "/connections/{model_name}", ADMINS),
    ("POST", "/connections/{model_name}/test", ADMINS),
    ("POST", "/connections", ADMINS, lambda: {"name": unique(), "kind": "http", "url": "https://crm.invalid"}),
    ("GET PATCH DELETE", "/connections/{connection_name}", ADMINS),
    ("POST", "/connections/{connection_name}/test", ADMINS),
    ("GET", "/models", MEMBERS),
    ("PUT", "/models", ADMINS, {"default": None}),
    ("POST", "/files", MEMBERS, "a file"),
    ("GET", "/files/{file}", OWNER),
    ("GET", "/flows", MEMBERS),
    ("POST", "/flows", OPERATORS, lambda: {"name": unique()}),
    ("POST", "/flows/validate", MEMBERS, {"flow_data": QUESTION}),
    ("GET", "/flows/node-types", MEMBERS),
    ("GET", "/flows/examples", MEMBERS),
    ("GET", "/flows/questions", MEMBERS),
    ("GET", "/flows/{flow}", MEMBERS),
    ("PUT PATCH", "/flows/{flow}", OPERATORS, {"description": "New"}),
    ("DELETE", "/flows/{flow}", OPERATORS),
    ("GET", "/flows/{flow}/versions", MEMBERS),
    ("GET PUT DELETE", "/flows/{flow}/draft", OPERATORS, {"flow_data": {"nodes": []}}),
    ("GET", "/flows/{flow}/draft/replaced", OPERATORS),
    ("POST DELETE", "/flows/{flow}/publish", OPERATORS),
    ("POST", "/flows/{flow}/publish/preview", OPERATORS),
    ("POST", "/flows/{flow}/rollback", OPERATORS, {"to": 1}),
    ("POST", "/flows/{flow}/execute", OPERATORS, {"draft": True}),
    ("PATCH", "/flows/{flow}", ADMINS, {"requires_approval": True}),
    ("GET", "/flows/publish-requests", MEMBERS),
    ("GET", "/flows/publish-requests/{publish_request}", STAFF),
    *(("POST", f"/flows/publish-requests/{{publish_request}}/{verb}", APPROVERS) for verb in ("approve", "reject")),
    ("GET", "/flows/{flow}/dependents", OPERATORS),
    ("GET", "/flows/{flow}/export", MEMBERS),
    ("POST", "/flows/{flow}/execute", MEMBERS),
    ("POST", "/flows/{flow}/trials", OPERATORS, TRIED),
    ("POST", "/flows/{flow}/trials/preview", OPERATORS, TRIED),
    ("GET", "/flows/trials/{trial}", OPERATORS),
    ("GET", "/flows/executions", MEMBERS),
    ("GET", "/flows/executions/{execution}", OVERSEERS),
    ("GET", "/flows/executions/{execution}/events", OVERSEERS),
    ("GET", "/flows/executions/{execution}/state?seq=1", OVERSEERS),
    ("POST", "/flows/executions/{execution}/input", OVERSEERS, {"input": {}}),
    ("POST", "/flows/executions/{execution}/cancel", OVERSEERS),
    ("GET", "/flows/executions/{execution}/cancel-preview", OVERSEERS),
    ("GET", "/flows/executions/{execution}/failed-items", OVERSEERS),
    ("GET", "/flows/executions/{batch}/failed-items/retry-preview", OVERSEERS),
    ("POST", "/flows/executions/{failed}/retry", OVERSEERS),
    *(("POST", f"/flows/executions/{action}", MEMBERS, {"ids": [str(uuid4())]}) for action in ("retry", "cancel")),
    ("POST", "/flows/executions/{failed}/fork", OPERATORS, {"seq": 1}),
    ("POST", "/flows/executions/{failed}/save-test", OPERATORS, {"name": "A case"}),
    ("GET POST", "/flows/{flow}/cases", OPERATORS, lambda: {"name": unique()}),
    ("DELETE", "/flows/{flow}/cases/{case}", OPERATORS),
    ("POST", "/flows/{flow_with_case}/test", OPERATORS),
    ("GET", "/flows/{flow}/cost", MEMBERS),
    ("GET", "/flows/{flow}/statistics", MEMBERS),
    ("GET", "/flows/{flow}/triggers", OPERATORS),
    ("POST", "/flows/{flow}/triggers", OPERATORS, lambda: {"name": unique(), "kind": "webhook"}),
    ("GET PATCH DELETE", "/triggers/{trigger}", OPERATORS, {"is_active": False}),
    ("POST", "/triggers/{trigger}/secret", ADMINS),  # it runs as someone else
    ("GET", "/triggers/{trigger}/firings", OPERATORS),
    ("GET", "/notices/hooks", ADMINS),
    ("POST", "/notices/hooks", ADMINS, "a hook"),
    ("GET PATCH DELETE", "/notices/hooks/{hook}", ADMINS),
    ("POST", "/notices/hooks/{hook}/test", ADMINS),
    ("GET", "/notices/deliveries", ADMINS),
    ("GET", "/spend", MEMBERS),
    ("GET", "/budgets", OPERATORS),
    ("POST", "/budgets", ADMINS, {"usd": 100}),
    ("DELETE", "/budgets/{budget}", ADMINS),
    ("GET", "/knowledge/documents", MEMBERS),
    ("POST", "/knowledge/documents", OPERATORS, lambda: {"title": unique(), "text": "Text."}),
    ("GET", "/knowledge/documents/{document}", MEMBERS),
    ("PATCH DELETE", "/knowledge/documents/{document}", OPERATORS, {"roles": []}),
    ("POST", "/knowledge/search", MEMBERS, {"query": "text"}),
    ("POST", "/knowledge/claims", MEMBERS, {"claims": ["It is so."]}),
    ("GET", "/knowledge/triples", MEMBERS),
    ("POST", "/knowledge/triples", OPERATORS, lambda: {"subject": unique(), "predicate": "is", "object": "so"}),
    ("DELETE", "/knowledge/triples/{triple}", OPERATORS),
    ("GET", "/approvals", MEMBERS),
    ("POST", "/approvals", OPERATORS, RESTART),
    ("GET", "/approvals/{approval}", STAFF),
    ("POST", "/approvals/{approval}/approve", APPROVERS),
    ("POST", "/approvals/{approval}/reject", APPROVERS),
    ("GET", "/agents", MEMBERS),
    ("POST", "/agents/knowledge/ask", MEMBERS, {"question": "Why?"}),
    ("POST", "/agents/ops/ask", OPERATORS, {"question": "Why?"}),
    ("POST", "/agents/supervisor/ask", OPERATORS, {"question": "Why?"}),
    ("GET", "/runs", MEMBERS),
    ("GET", "/runs/{ended_run}", OVERSEERS),
    ("GET", "/runs/{ended_run}/eval", OVERSEERS),
    ("POST", "/runs/{run}/cancel", OVERSEERS),
    ("GET POST", "/conversations", MEMBERS),
    ("GET DELETE", "/conversations/{conversation}", OWNER),
    ("GET POST", "/conversations/{conversation}/messages", OWNER, {"content": "Hello"}),
    ("GET", "/conversations/{conversation}/messages/{message}", OWNER),
    ("POST", "/conversations/{conversation}/messages/{message}/cancel", OWNER),
    ("POST", "/conversations/{failed_chat}/messages/{failed_reply}/retry", OWNER),
    ("GET", "/tools", MEMBERS),
    ("GET", "/tools/calls", OPERATORS),
    ("PATCH", "/tools/docker_read", ADMINS),
    ("POST", "/tools/docker_read/execute", OPERATORS, {"target": "checkout"}),
]
PAGES = [
    *(("GET", path, MEMBERS) for path in ("/flows/", "/executions/", "/inbox/", "/knowledge/", "/chat/")),
    *(("GET", path, MEMBERS) for path in ("/inbox/count/", "/tokens/", "/password/", "/flows/{flow}/")),
    *(("GET", path, MEMBERS) for path in ("/inbox/decided/", "/inbox/review/", f"/inbox/{uuid4()}/cards/")),
    ("POST", "/tenant/", MEMBERS, "their tenant"),
    ("POST", "/tokens/{token}/revoke/", OWNER),
    ("GET", "/executions/{execution}/", OVERSEERS),
    ("GET", "/inbox/{question}/", OVERSEERS),
    ("GET", "/inbox/{publish_request}/", STAFF),
    ("POST", "/inbox/{publish_request}/publish/", APPROVERS, {"decision": "approve"}),
    ("GET", "/flows/{flow}/statistics/", MEMBERS),
    ("GET", "/flows/{flow}/triggers/", OPERATORS),
    ("GET", "/flows/{flow}/triggers/new-schedule/", OPERATORS),
    ("GET", "/flows/{flow}/triggers/new-webhook/", OPERATORS),
    ("GET", "/flows/{flow}/triggers/new-mailbox/", OPERATORS),
    ("GET", "/triggers/{trigger}/", OPERATORS),
    *(("POST", f"/triggers/{{trigger}}/{action}/", OPERATORS) for action in ("pause", "delete")),
    *(("POST", f"/triggers/{{trigger}}/{action}/", ADMINS) for action in ("resume", "secret")),
    ("GET", "/spend/", MEMBERS),
    ("POST", "/spend/alerts/{alert}/dismiss/", ADMINS),
    ("GET", "/knowledge/documents/{document}/", MEMBERS),
    ("POST", "/knowledge/documents/{document}/delete/", OPERATORS),
    ("POST", "/knowledge/facts/{triple}/delete/", OPERATORS),
    ("POST", "/knowledge/replace/", OPERATORS),
    ("POST", "/approvals/{approval}/decide/", APPROVERS, {"decision": "approve"}),
    *(("POST", f"/admin/core/modelconnection/{action}/", ADMINS) for action in ("default", "test")),
    ("POST", "/admin/core/connection/{connection}/test/", ADMINS),
    *(("POST", f"/oauth/{action}/{{oauth_connection}}/", ADMINS) for action in ("connect", "disconnect")),
    ("GET", "/oauth/callback/{tenant_name}/{connection_name}/", ADMINS),
    ("GET", "/chat/{conversation}/", OWNER),
    ("POST", "/chat/{conversation}/delete/", OWNER),
    ("GET", "/chat/{conversation}/messages/{message}/", OWNER),
]
# For each model: its record in the world, and who may see, add and delete.
ADMIN = {
    "core/tenant": ("tenant", SUPERUSER, SUPERUSER, SUPERUSER),
    "core/connection": ("connection", ADMINS, ADMINS, ADMINS),
    "core/modelconnection": ("model_connection", ADMINS, ADMINS, ADMINS),
    "core/member": ("member", ADMINS, ADMINS, ADMINS),
    "core/token": ("token", ADMINS, ADMINS, SUPERUSER),
    "core/auditentry": ("entry", ADMINS, SUPERUSER, SUPERUSER),
    "flows/flow": ("flow", STAFF, SUPERUSER, OPERATORS),
    "flows/execution": ("execution", OPERATORS, SUPERUSER, SUPERUSER),
    "triggers/trigger": ("trigger", OPERATORS, SUPERUSER, OPERATORS),
    "triggers/firing": ("firing", OPERATORS, SUPERUSER, SUPERUSER),
    "notices/hook": ("hook", ADMINS, ADMINS, ADMINS),
    "notices/delivery": ("delivery", ADMINS, SUPERUSER, SUPERUSER),
    "spend/budget": ("budget", OPERATORS, ADMINS, ADMINS),
    "knowledge/document": ("document", OPERATORS, SUPERUSER, OPERATORS),
    "knowledge/triple": ("triple", OPERATORS, OPERATORS, OPERATORS),
    "approvals/approval": ("approval", STAFF, SUPERUSER, SUPERUSER),
    "agents/agent": ("agent", ADMINS, ADMINS, ADMINS),
    "agents/run": ("run", OPERATORS, SUPERUSER, SUPERUSER),
    "agents/toolrule": ("rule", ADMINS, SUPERUSER, SUPERUSER),
    "agents/allowedtarget": ("target", SUPERUSER, SUPERUSER, SUPERUSER),
    "agents/toolcall": ("call", OPERATORS, SUPERUSER, SUPERUSER),
}
LISTED_ONLY = {"flows/execution": {"approver"}}  # they see their own there, and those that asked them
# What nobody gets from the rest. These take no session, so no role changes it.
OPEN = {
    "/": 302,
    "/login/": 200,
    "/login/sso/": 404,
    "/login/sso/callback/": 404,
    "/logout/": 405,
    "/health/live": 200,
    "/health/ready": 200,
    "/api/schema": 200,
    "/api/docs": 200,
    "/metrics": 401,
    "/mcp": 401,
    "/v1/models": 401,
    "/v1/models/x": 401,
    "/v1/chat/completions": 401,
    "/hooks/{trigger}": 405,
    "/hooks/{trigger}/": 405,
}
OF_THE_ADMIN_SITE = ["", "login/", "logout/", "password_change/", "password_change/done/", "autocomplete/", "jsi18n/"]
SOCKETS = ["/ws/executions/{execution}", "/ws/executions/{execution}/"]


@pytest.fixture
def people(member, user, operator, approver, admin, outsider):
    owner = member("owen", "user")
    return dict(owner=owner, user=user, operator=operator, approver=approver, admin=admin, outsider=outsider)  # noqa: C408


@pytest.fixture
def new_world(people, member, service, settings):
    settings.QADRA_EMBEDDING_MODEL, settings.QADRA_URL = "off", "http://testserver"
    builder = member("bea", "admin")
    return lambda: World(people["owner"], builder, service.url)


@pytest.fixture
def browsers(people):
    signed_in = {name: Client(raise_request_exception=False) for name in (*people, "nobody")}
    for name, person in people.items():
        signed_in[name].force_login(person.user)
    return signed_in


def walk(rows, names, new_world, send, *, nobody):
    """The answers that are wrong. Those who may not go first, so what they fail to change is there for the rest."""
    wrong, for_reading = [], new_world()
    for methods, template, allowed, *body in rows:
        is_of_a_record = "{" in template
        allowed = allowed if is_of_a_record else allowed | {"outsider"}  # who then acts in their own tenant
        for method in methods.split():
            world = for_reading if method == "GET" else new_world()
            for name in sorted(names, key=lambda name: name in allowed):
                given = body[0] if body else {}
                status = send(name, method, template.format_map(world), given() if callable(given) else given)
                if name in allowed:
                    is_right = status in (200, 201, 202, 204, 302)
                    world = world if method == "GET" else new_world()
                elif name in ("nobody", "outsider"):
                    is_right = status == (nobody if name == "nobody" else 404)
                else:
                    is_right = status in ((403, 404) if is_of_a_record else (403,))
                wrong += [] if is_right else [f"{method} {template} as {name}: {status}"]
    return "\n".join(wrong)


def test_the_api_lets_in_exactly_those_in_the_table(people, new_world, model, service):
    clients = people | {"nobody": Api(None)}

    def send(name, method, path, body):
        if body == "a hook":
            body = {"name": unique(), "url": service.url, "role": "nobody"}
        if body == "a file":
            with open(__file__, "rb") as file:  # noqa: PTH123
                return Client(headers=clients[name].headers).post(f"/api{path}", {"file": file}).status_code
        return clients[name].send(method, path, None if method == "GET" else body).status_code

    with Docker() as engine:
        for tenant in (people["admin"].tenant, people["outsider"].tenant):
            connections.save(tenant, "engine", engine.url, kind="docker")
            for tool in ("docker_read", "restart_container"):
                allowlists.allow(Actor.system(tenant), tool, "checkout")
        assert walk(API, clients, new_world, send, nobody=401) == ""


def test_the_pages_let_in_exactly_those_in_the_table(people, browsers, new_world):
    def send(name, method, path, body):
        if body == "their tenant":
            body = {"tenant": people.get(name, people["user"]).tenant.name}
        response = browsers[name].get(path) if method == "GET" else browsers[name].post(path, body)
        if response.get("Location", "").startswith("/admin/login/"):  # the admin site's way to refuse
            return "to the login" if name == "nobody" else 403
        return "to the login" if response.get("Location", "").startswith("/login/") else response.status_code

    assert walk(PAGES, browsers, new_world, send, nobody="to the login") == ""


def test_the_admin_lets_in_exactly_those_in_the_table(browsers, new_world):
    world, wrong = new_world(), []
    expected = {"/admin/": STAFF | {"outsider"}, "/admin/jsi18n/": STAFF | {"outsider"}}
    for model, (record, see, add, delete) in ADMIN.items():
        one = f"/admin/{model}/{world[record]}"
        expected[f"/admin/{model}/"] = see and see | {"outsider"} | LISTED_ONLY.get(model, set())
        expected[f"/admin/{model}/add/"] = add and add | {"outsider"}
        expected |= {f"{one}/change/": see, f"{one}/history/": see, f"{one}/delete/": delete}
    for path, allowed in expected.items():
        statuses = {name: browser.get(path).status_code for name, browser in browsers.items()}
        if {name for name, status in statuses.items() if status == 200} != allowed or 500 in statuses.values():
            wrong.append(f"{path}: {statuses}")
    assert "\n".join(wrong) == ""


def test_no_list_shows_another_tenant_a_record(people, browsers, new_world):
    world = new_world()
    ids = [str(world[record]) for record, *_ in ADMIN.values()] + [world.conversation, world.question]
    lists = [f"/api{path}" for methods, path, *_ in API if "GET" in methods and "{" not in path]
    lists += [path for method, path, *_ in PAGES if method == "GET" and "{" not in path]
    lists += ["/admin/", *(f"/admin/{model}/" for model in ADMIN)]

    def seen_by(name):
        text = "".join(browsers[name].get(path).content.decode() for path in lists)
        return [id for id in ids if id in text]

    assert len(seen_by("admin")) > 10
    assert seen_by("outsider") == []


def test_the_rest_is_open_or_takes_only_its_own_credentials(new_world):
    world = new_world()
    assert {path: Client().get(path.format_map(world)).status_code for path in OPEN} == OPEN
    assert Client().post(f"/hooks/{world.trigger}", "{}", "application/json").status_code == 401
    for page in OF_THE_ADMIN_SITE:
        assert Client().get(f"/admin/{page}").status_code == 302


def test_the_socket_lets_in_exactly_those_who_see_the_execution(people, browsers, new_world):
    async def opens(path, headers):
        headers = [(name.lower().encode(), value.encode()) for name, value in {"Host": "localhost", **headers}.items()]
        socket = WebsocketCommunicator(application, path, headers)
        is_open, _ = await socket.connect(30)
        await socket.disconnect(timeout=30)
        return is_open

    def by_cookie(name, origin):
        return {"Cookie": browsers[name].cookies.output(attrs=[], header="", sep=";"), "Origin": origin}

    world = new_world()
    for path in (template.format_map(world) for template in SOCKETS):
        assert {name for name, api in people.items() if asyncio.run(opens(path, api.headers))} == OVERSEERS
    assert {name for name in browsers if asyncio.run(opens(path, by_cookie(name, "http://localhost")))} == OVERSEERS
    assert not asyncio.run(opens(path, by_cookie("admin", "http://elsewhere.test")))


def routes(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + str(pattern.pattern).removeprefix("^" if prefix else "")
        yield from routes(pattern.url_patterns, route) if hasattr(pattern, "url_patterns") else [(route, pattern)]


def test_every_route_has_a_row():
    def route_of(template):
        return resolve(re.sub(r"\{\w+\}", str(uuid4()), template).partition("?")[0]).route

    walked = {(method, route_of(f"/api{path}")) for methods, path, *_ in API for method in methods.split()}
    others = [*OPEN, *(path for _, path, *_ in PAGES), *(f"/admin/{page}" for page in OF_THE_ADMIN_SITE)]
    others += ["/admin/core/", "/admin/r/1/1/", "/admin/anything/else"]
    others += [
        f"/admin/{model}/{page}"
        for model in ADMIN
        for page in ("", "add/", "1/", "1/change/", "1/history/", "1/delete/")
    ]
    covered, missing = set(map(route_of, others)), []
    for route, pattern in routes(get_resolver().url_patterns):
        view = getattr(pattern.callback, "cls", None)
        if view and route not in covered:
            methods = [method for method in ("GET", "POST", "PUT", "PATCH", "DELETE") if hasattr(view, method.lower())]
            missing += [f"{method} {route}" for method in methods if (method, route) not in walked]
        elif route not in covered:
            missing.append(route)
    assert "\n".join(missing) == ""
    assert {f"{model._meta.app_label}/{model._meta.model_name}" for model in django_admin.site._registry} == set(ADMIN)
    assert len(websocket.routes) == len(SOCKETS) + 1  # the last refuses every other path
