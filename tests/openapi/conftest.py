import json

import pytest

from agents.tools import rules
from qadra.connections import editing
from qadra.connections.schemas import ConnectionChanges, NewConnection
from qadra.core.actors import Actor
from tests.standins.base import Reply, StandIn
from tests.tools.conftest import tenant

KEY = "sk-live-0123456789"
STRING, STRINGS, OBJECT = {"type": "string"}, {"type": "array", "items": {"type": "string"}}, {"type": "object"}


class Recorder(StandIn):
    """A service that keeps each request's target as it came. It gives `replies` first; None among them hangs up."""

    def __init__(self):
        super().__init__()
        self.replies, self.targets = [], []
        recorder = self

        class Handler(self.RequestHandlerClass):
            def parse_request(self):
                is_parsed = super().parse_request()
                recorder.targets.append(self.path)
                if recorder.replies[:1] == [None]:
                    return bool(recorder.replies.pop(0))
                return is_parsed

        self.RequestHandlerClass = Handler

    def respond(self, request):
        return self.replies.pop(0) if self.replies else Reply(b"" if request.method == "HEAD" else {"ok": True})


@pytest.fixture
def shop(transactional_db):
    with Recorder() as running:
        yield running


def openapi(paths, **more):
    return {"openapi": "3.0.3", "info": {"title": "Shop"}, "paths": paths, **more}


def swagger(paths, **more):
    return {"swagger": "2.0", "info": {"title": "Shop"}, "paths": paths, **more}


def operation(name, *parameters, **more):
    return {"operationId": name, "parameters": list(parameters), **more}


def parameter(name, place="query", schema=STRING, **more):
    return {"name": name, "in": place, "schema": schema, **more}


def body(schema, media_type="application/json", **more):
    return {"requestBody": {"content": {media_type: {"schema": schema, **more}}}}


def connect(url, spec, *, name="shop", options=None, **fields):
    """Adds or replaces a connection, as the system administrator."""
    options = {"spec": spec if isinstance(spec, str) else json.dumps(spec), **(options or {})}
    new = NewConnection(name=name, kind="openapi", url=url, options=options, **fields)
    return editing.add(Actor.system(tenant()), new, replace=True)


def change(name="shop", **changes):
    return editing.change(Actor.system(tenant()), name, ConnectionChanges(**changes))


def report(name="shop"):
    return editing.test(Actor.system(tenant()), name).reply


def trust(*names, **more):
    for name in names:
        rules.change(Actor.system(tenant()), f"shop__{name}", rules.RuleChange(approval="never", **more))


def tools(member):
    listed = member.get("/tools")["results"]
    return {tool["name"].removeprefix("shop__"): tool for tool in listed if tool["name"].startswith("shop__")}


def call(member, name, arguments=None, *, expect=None):
    """The tool's result, or with `expect` the error."""
    answer = member.post(f"/tools/shop__{name}/execute", {"arguments": arguments}, expect=expect)
    return answer if expect else answer["result"]
