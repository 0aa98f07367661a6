"""What the tables share. A row names a way, gives a function that tries it, and says what each member gets.

What a member gets is a word of the table's own, or the HTTP status with which they were refused.
"""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from channels.testing import WebsocketCommunicator
from django.test import Client

from flows.models import Execution
from flows.status import AT_REST
from qadra.asgi import application
from tests.agents.conftest import streamed
from tests.api import Api
from tests.graphs import line
from tests.pages.conftest import visit
from tests.production.test_lost_access import encoded
from tests.services import eventually


class Refused(Exception):
    def __init__(self, status):
        self.status = status


class Trying(Api):
    """A member who tries a way. A refusal ends their try, whereas one that meets the set-up fails the test."""

    def __init__(self, member):
        super().__init__(member.token)
        self.user, self.tenant = member.user, member.tenant

    @cached_property
    def browser(self):
        return visit(self)

    def send(self, method, path, body=None, headers=None):
        return _unless_refused(super().send(method, path, body, headers))

    def page(self, path):
        response = _unless_refused(self.browser.get(path, follow=True))
        if response.redirect_chain[-1:] == [("/admin/", 302)]:  # as the admin does for a row that it cannot find
            raise Refused(404)
        return response.text

    def submit(self, path, data=None):
        return _unless_refused(self.browser.submit(path, data)).text

    def say(self, content, *, conversation=None, **pinned):
        conversation = conversation or self.post("/conversations", pinned)
        return streamed(self, f"/conversations/{conversation['id']}/messages", {"content": content})

    def complete(self, model, content):
        body = {"model": model, "messages": [{"role": "user", "content": content}]}
        response = Client(headers=self.headers).post("/v1/chat/completions", body, "application/json")
        return response.json() if response.status_code == 424 else _unless_refused(response).json()

    def mcp(self, method, **params):
        headers = self.headers | {"Accept": "application/json, text/event-stream"}
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        reply = _unless_refused(Client(headers=headers).post("/mcp", body, "application/json")).json()
        if "error" in reply:
            raise Refused(404)
        return reply["result"]

    def sse(self, execution):
        return streamed(self, f"/flows/executions/{execution['id']}/events", None, method="GET")

    def websocket(self, execution):
        async def listen():
            socket = WebsocketCommunicator(application, f"/ws/executions/{execution['id']}", encoded(self.headers))
            if not (await socket.connect(30))[0]:
                raise Refused(403)
            heard = [await socket.receive_json_from(30)]
            while heard[-1]["event"] != "done":
                heard.append(await socket.receive_json_from(30))
            await socket.disconnect(timeout=30)
            return heard

        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, listen()).result()


def check(subtests, table, members, outcome):
    """Try each row as each member. `outcome(way, member)` makes one try, and says what came of it."""
    members = {name: Trying(member) for name, member in members.items()}
    for number, (name, way, *expected) in enumerate(table, 1):
        with subtests.test(f"{number}. {name}"):
            got = {role: _unless_raised(outcome, way, member) for role, member in members.items()}
            assert got == dict(zip(members, expected, strict=True)), got


def gets(path):
    """The way that reads a route of the API, or a page. The path's fields are filled from the world."""

    def way(world, who):
        filled = path.format(**vars(world))
        return who.get(filled.removeprefix("/api")) if path.startswith("/api/") else who.page(filled)

    return way


def runs(*nodes):
    """The way that runs a flow which the world's author wrote, and reads the execution and its events."""

    def way(world, who):
        execution = who.run(world.author.save(line(*nodes), is_tool=False))
        del execution["flow_snapshot"]  # which could hold a landmark
        return [execution, who.events(execution)]

    return way


def text_of(seen):
    return seen if isinstance(seen, str) else json.dumps(seen, ensure_ascii=False)


def at_rest():
    eventually(lambda: not Execution.objects.exclude(status__in=AT_REST).exists())


def _unless_raised(outcome, way, member):
    try:
        return outcome(way, member)
    except Refused as refusal:
        return refusal.status


def _unless_refused(response):
    assert response.status_code < 500, response.content
    if response.status_code >= 400:
        raise Refused(response.status_code)
    return response
