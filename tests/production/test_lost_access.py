"""What someone has open, or has kept, once they are removed or lose a role, a token or their account."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest
from channels.testing import HttpCommunicator, WebsocketCommunicator
from django.apps import apps
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from agents.models.custom_agents import Agent
from agents.models.runs import Run
from flows.models import Execution
from qadra.asgi import application
from qadra.core import members
from qadra.core.models import Removal, Token
from qadra.web.accounts import recheck
from tests.graphs import asks, line, node
from tests.pages.conftest import visit
from tests.services import eventually

PATIENCE = 30


@pytest.fixture(autouse=True)
def _check_often(monkeypatch):
    monkeypatch.setattr(recheck, "INTERVAL_SECONDS", 0.05)


@pytest.fixture
def background():
    """Runs a coroutine on a loop of its own, and gives its future."""
    pool = ThreadPoolExecutor(8)
    yield lambda coroutine: pool.submit(asyncio.run, coroutine)
    pool.shutdown(wait=False)


@pytest.fixture
def held(operator, service):
    """A flow that runs until the service's gate is opened."""
    return operator.save(line(node("Http", url=f"{service.url}/held")), name="held")


def encoded(headers):
    return [(name.lower().encode(), value.encode()) for name, value in {"Host": "localhost", **headers}.items()]


def cookie_of(browser):
    return {"Cookie": browser.cookies.output(attrs=[], header="", sep=";"), "Origin": "http://localhost"}


async def request(method, path, headers, body=None, *, heard=None):
    """The status and the text of a reply. `heard` gets each piece as it comes."""
    content, heard = json.dumps(body).encode() if body is not None else b"", [] if heard is None else heard
    headers = encoded({"Content-Type": "application/json", "Content-Length": str(len(content)), **headers})
    call = HttpCommunicator(application, method, path, content, headers)
    await call.send_input({"type": "http.request", "body": content})
    async with asyncio.timeout(PATIENCE):
        start, piece = await call.receive_output(PATIENCE), {"more_body": True}
        while piece.get("more_body"):
            heard.append((piece := await call.receive_output(PATIENCE)).get("body", b"").decode())
    await call.wait(PATIENCE)
    return start["status"], "".join(heard)


async def stream(method, path, headers, body=None, *, heard):
    """The messages of an SSE stream, once it has ended."""
    _, text = await request(method, path, {"Accept": "text/event-stream", **headers}, body, heard=heard)
    return [json.loads(each.removeprefix("data:")) for each in text.splitlines() if each.startswith("data:")]


async def socket(execution, headers, *, heard):
    """The messages of a WebSocket, and the code that it was closed with."""
    opened = WebsocketCommunicator(application, f"/ws/executions/{execution['id']}", encoded(headers))
    assert (await opened.connect(PATIENCE))[0]
    while (frame := await opened.receive_output(PATIENCE))["type"] != "websocket.close":
        heard.append(json.loads(frame["text"]))
    await opened.disconnect(timeout=PATIENCE)
    return heard, frame.get("code")


def remove(name="olive", tenant="default"):
    call_command("user", "remove", name, "--tenant", tenant)


def remove_and_add_back():
    remove()
    call_command("user", "add", "olive", "--role", "operator")


def demote():
    membership = members.named(members.tenant_named("default"), "olive")
    members.set_roles(members.actor_named("default"), membership, ["user"])


LOSSES = {
    "removed": (remove, "token", "session"),
    "added back": (remove_and_add_back, "token", "session"),
    "demoted": (demote, "token", "session"),
    "deactivated": (lambda: User.objects.filter(username="olive").update(is_active=False), "token", "session"),
    "token revoked": (lambda: call_command("token", "revoke", Token.objects.get().prefix), "token"),
    "token expired": (lambda: Token.objects.update(expires_at=timezone.now()), "token"),
    "password reset": (lambda: call_command("user", "password", "olive"), "session"),
    "session expired": (lambda: Session.objects.update(expire_date=timezone.now()), "session"),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_streams_and_sockets_end_with_the_access_that_opened_them_and_no_others_do(
    operator, held, service, background, loss
):
    lose, *ended = LOSSES[loss]
    execution, streams, sockets = operator.start(held), {}, {}
    for way, headers in {"token": operator.headers, "session": cookie_of(visit(operator))}.items():
        path, heard = f"/api/flows/executions/{execution['id']}/events", ([], [])
        streams[way] = background(stream("GET", path, headers, heard=heard[0]))
        sockets[way] = background(socket(execution, headers, heard=heard[1]))
        eventually(lambda heard=heard: all(heard))

    lose()
    for way in ended:
        messages, code = sockets.pop(way).result()
        assert (streams.pop(way).result()[-1]["event"], messages[-1]["event"], code) == (*["access_ended"] * 2, 4003)
    service.gate.set()
    for way in streams:
        assert streams[way].result()[-1]["data"] == sockets[way].result()[0][-1]["data"] == {"status": "completed"}


def test_a_socket_outlasts_a_new_role_and_a_switch_of_tenant_but_not_signing_out(operator, member, background):
    member("olive", tenant="north")
    paused, browser, heard = operator.run(line(asks(), asks())), visit(operator), []
    watching = background(socket(paused, cookie_of(browser), heard=heard))
    eventually(lambda: heard)
    members.add(operator.tenant, "olive", ["finance"])
    browser.post("/tenant/", {"tenant": "north"})
    remove(tenant="north")
    operator.answer(paused)
    eventually(lambda: [each["event"] for each in heard].count("done") == 2)
    browser.post("/logout/")
    assert "your session has ended" in watching.result()[0][-1]["data"]["message"]


def test_every_call_that_waits_for_a_flow_ends_and_the_flow_goes_on(operator, held, service, background):
    chats = [f"/api/conversations/{operator.post('/conversations', {'flow_id': held['id']})['id']}" for _ in range(2)]
    execute, said = f"/api/flows/{held['id']}/execute", {"content": "Hello"}
    tool_call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "held"}}
    waits = [
        background(request("POST", f"{execute}?wait=60", operator.headers, {})),
        background(request("POST", f"{chats[0]}/messages", operator.headers, said)),
        background(request("POST", "/mcp", {"Accept": "application/json", **operator.headers}, tool_call)),
    ]
    heard = [], []
    streams = [
        background(stream("POST", execute, operator.headers, {}, heard=heard[0])),
        background(stream("POST", f"{chats[1]}/messages", operator.headers, said, heard=heard[1])),
    ]
    eventually(lambda: all(heard) and len(service.calls("/held")) == 5)

    remove()
    for status, text in (each.result() for each in waits):
        assert (status, json.loads(text)["error"]["code"]) == (403, "access_ended")
    for each in streams:
        assert each.result()[-1]["event"] == "access_ended"
    service.gate.set()
    eventually(lambda: Execution.objects.filter(status="completed").count() == 5)


def test_what_a_model_says_after_a_removal_reaches_nobody(operator, model, service, background):
    model.default = lambda asked: service.gate.wait(PATIENCE) and "The launch is on Friday."
    Agent.objects.create(tenant=operator.tenant, name="helper", instructions="Be of help.", tools=[])
    chats = [f"/api/conversations/{operator.post('/conversations', {})['id']}/messages" for _ in range(2)]
    streaming = background(stream("POST", chats[0], operator.headers, {"content": "When?"}, heard=(heard := [])))
    waiting = background(request("POST", chats[1], operator.headers, {"content": "When?"}))
    asking = background(request("POST", "/api/agents/helper/ask", operator.headers, {"question": "When?"}))
    eventually(lambda: heard and len(model.requests) == 3)

    remove()
    assert (streaming.result()[-1]["event"], waiting.result()[0]) == ("access_ended", 403)
    service.gate.set()
    assert (asking.result()[0], "Friday" in asking.result()[1]) == (403, False)
    eventually(lambda: not Run.objects.filter(completed_at=None).exists())


def test_nothing_of_a_removed_user_works_when_the_name_is_added_back(operator, capsys):
    password, before = members.set_password(operator.user), visit(operator)
    remove()
    (meanwhile := Client()).login(username="olive", password=password)
    capsys.readouterr()
    call_command("user", "add", "olive", "--role", "admin", "--json")
    printed = capsys.readouterr()

    operator.get("/me", expect=401)
    assert [browser.get("/api/me").status_code for browser in (before, meanwhile)] == [401, 401]
    assert not Client().login(username="olive", password=password)
    assert "their old password no longer works" in printed.err
    (new := Client()).login(username="olive", password=json.loads(printed.out)["password"])
    assert "admin" in new.get("/api/me").json()["roles"]


def test_a_session_that_lives_on_in_another_tenant_does_not_get_back_the_one_that_it_lost(operator, member):
    member("olive", tenant="north")
    password, browser = members.set_password(operator.user), visit(operator)
    remove_and_add_back()
    assert browser.get("/api/me").json()["tenant"] == "north"
    assert "sign in again" in browser.post("/tenant/", {"tenant": "default"}).words

    (copy := Client()).cookies["sessionid"] = browser.cookies["sessionid"].value
    browser.post("/login/", {"username": "olive", "password": password})
    browser.post("/tenant/", {"tenant": "default"})
    assert browser.get("/api/me").json()["tenant"] == "default"
    assert copy.get("/api/me").status_code == 401


def test_a_removal_that_an_earlier_release_made_counts_too(operator):
    browser = visit(operator)
    remove()
    Removal.objects.all().delete()
    import_module("qadra.core.migrations.0005_earlier_removals").add_earlier_removals(apps, None)
    call_command("token", "create", "olive")
    assert browser.get("/api/me").status_code == 401
