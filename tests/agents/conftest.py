import json
import sqlite3
from contextlib import closing
from threading import Event

import pytest
from asgiref.sync import async_to_sync

from agents.builtin import context
from agents.models.custom_agents import Agent
from agents.public import Tool
from agents.tools import allowlists
from qadra import connections
from qadra.core.actors import Actor
from tests.crashes import opened
from tests.services import eventually
from tests.standins.base import Reply
from tests.tools.conftest import register  # noqa: F401

COUNT = "SELECT count(*) AS pets FROM pets"
BROKEN = Reply({"error": {"message": "overloaded"}}, status=503)

_ROLES = {
    "You write SQL": "write_sql",
    "query's result": "summarise",
    "numbered passages": "answer",
    "site reliability": "diagnose",
    "lead an investigation": "conclude",
}


@pytest.fixture(autouse=True)
def _quick(settings, monkeypatch):
    settings.QADRA_EMBEDDING_MODEL = "off"
    monkeypatch.setattr(context, "CANCEL_POLL_SECONDS", 0.1)


@pytest.fixture
def database(operator, tmp_path):
    """Adds a connection to a database of three pets, and gives its path."""

    def add(name="zoo", roles=()):
        with closing(sqlite3.connect(path := tmp_path / f"{name}.db")) as opened:
            opened.executescript("CREATE TABLE pets (name TEXT); INSERT INTO pets VALUES ('Rex'), ('Tom'), ('Pip')")
        connections.save(operator.tenant, name, f"sqlite:///{path}", roles=roles)
        return path

    return add


@pytest.fixture
def own(operator):
    def add(*tools, name="helper", **fields):
        Agent.objects.create(tenant=operator.tenant, name=name, instructions="Be of help.", tools=tools, **fields)

    return add


class Ledger:
    """What the tools `note`, which is trusted, and `refund`, which is risky, have been called with."""

    def __init__(self):
        self.calls, self.held, self.gate = [], set(), Event()

    @property
    def entries(self):
        return [call.arguments["entry"] for call in self.calls]

    async def run(self, call):
        self.calls.append(call)
        if call.arguments["entry"] in self.held:
            await opened(self.gate)
        return {"booked": call.arguments["entry"]}


@pytest.fixture
def ledger(register):  # noqa: F811
    book, schema = Ledger(), {"type": "object", "properties": {"entry": {}}, "required": ["entry"]}
    options = {"description": "Books an entry.", "run": book.run, "arguments": schema, "roles": ()}
    register(Tool(name="note", risky=False, **options), Tool(name="refund", **options))
    return book


def note(entry):
    return "note", {"entry": entry}


def refund(entry, reason="It came broken."):
    return "refund", {"entry": entry, "reason": reason}


def decide(approver, approval_id, decision="approve", comment="", **options):
    return approver.post(f"/approvals/{approval_id}/{decision}", {"comment": comment}, **options)


def ended(api, run):
    return eventually(lambda: (now := api.get(f"/runs/{run['id']}"))["status"] != "running" and now)


def allow(api, tool, name, value="", connection=None):
    allowlists.allow(Actor.system(api.tenant), tool, name, str(value), connection)


def document(api, title, text, roles=()):
    added = api.post("/knowledge/documents", {"title": title, "text": text, "roles": list(roles)})
    eventually(lambda: api.get(f"/knowledge/documents/{added['id']}")["status"] == "ready")
    return added


def ask(api, agent, question="How many pets are there?", *, expect=200, headers=None, **more):
    return api.post(f"/agents/{agent}/ask", {"question": question, **more}, expect=expect, headers=headers)


def step_of(asked):
    """Which of the built-in agents' steps a request to the model is for."""
    return next(step for words, step in _ROLES.items() if words in asked["messages"][0]["content"])


def by_step(**replies):
    """For `model.default`, where agents call the model side by side."""
    given = {"write_sql": COUNT, **replies}
    return lambda asked: given.get(step := step_of(asked), f"The {step} step's reply.")


def told(model, which=-1):
    """All the text of one request to the model."""
    return "\n".join(message.get("content") or "" for message in model.requests[which].json()["messages"])


def offered(model, which=0):
    return {tool["function"]["name"]: tool["function"] for tool in model.requests[which].json().get("tools", [])}


def steps(run):
    return [(step["name"], step["status"]) for step in run["trace"]]


def streamed(api, path, body, *, method="POST"):
    async def read(response):
        return b"".join([chunk async for chunk in response.streaming_content]).decode()

    response = api.send(method, path, body, {"Accept": "text/event-stream"})
    assert response.status_code == 200, response.content
    return [json.loads(line[5:]) for line in async_to_sync(read)(response).splitlines() if line.startswith("data:")]
