"""A connection's rate holds across processes, and a step waits for its turn."""

import time

from django.core.management import call_command

from agents.public import Tool
from agents.tools import rules
from approvals.models import Approval
from qadra import connections
from qadra.connections import editing, turns
from qadra.connections.client import ConnectionClient
from qadra.connections.http import Request
from qadra.core.actors import Actor
from qadra.core.models import Connection
from tests.graphs import graph, line, node
from tests.oauth.conftest import Caller
from tests.services import eventually
from tests.standins.base import Reply
from tests.standins.service import Service
from tests.tools.conftest import call, register  # noqa: F401


def side_by_side(count, **options):
    calls = {f"call{n}": node("Http", connection="crm", **options) for n in range(count)}
    edges = " ".join(f"start>{name}>end" for name in calls)
    return graph(edges, **calls)


def tool_of(connection, **options):
    async def run(call):
        return (await ConnectionClient(connection).send(Request(url="/tool", method="POST"))).status

    return Tool(name="poke", description="Pokes.", run=run, connection=connection, **options)


def test_two_processes_share_one_rate(operator):
    class Timing(Service):
        def respond(self, request):
            request.at = time.time()
            return super().respond(request)

    with Timing() as service:
        call_command("connection", "add", "crm", service.url, "--rate", "10/s")
        flow = operator.save(side_by_side(6, url="tickets"))
        with Caller(Connection.objects.get()) as other:
            assert other.said() == "ready"
            opened = time.time()
            other.call(6)
            assert (operator.run(flow)["status"], other.said()) == ("completed", [200] * 6)
    arrivals = sorted(request.at - opened for request in service.calls("/tickets"))
    assert len(arrivals) == 12
    assert [n for n, seconds in enumerate(arrivals) if seconds < n / 10 - 0.01] == []


def test_the_wait_for_a_turn_counts_against_no_timeout_but_the_call_does(operator, service, rails):
    rails(attempt_seconds=2)
    connections.save(operator.tenant, "crm", service.url, rate="1/s")
    assert operator.run(side_by_side(4, url="/quick", timeout_seconds=2))["status"] == "completed"
    assert len(service.calls("/quick")) == 4
    slow = operator.run(line(node("Http", connection="crm", url="/held", timeout_seconds=0.2)))
    assert "timed out after 0.2 s" in slow["error"]


def test_a_call_that_gives_up_wastes_no_turn_and_those_that_wait_follow_a_change(admin, service, monkeypatch):
    def waiting():
        execution = admin.start(line(node("Http", connection="crm", url="/rated")))
        eventually(lambda: crm.pk in turns._queues)
        return execution

    monkeypatch.setattr(turns, "POLL_SECONDS", 0.02)
    admin.post("/connections", {"name": "crm", "kind": "http", "url": service.url, "rate": "1/day"})
    admin.post("/connections/crm/test")
    crm = Connection.objects.get()
    monkeypatch.setattr(editing, "TEST_SECONDS", 0.1)
    assert "its rate of 1/day left no turn" in admin.post("/connections/crm/test", expect=502)["message"]
    assert Connection.objects.get().last_turn == crm.last_turn
    eventually(lambda: crm.pk not in turns._queues)

    first = waiting()
    admin.call("PATCH", "/connections/crm", {"rate": "100/s"})
    assert admin.rested(first)["status"] == "completed"

    admin.call("PATCH", "/connections/crm", {"rate": "1/day"})
    second = waiting()
    admin.call("DELETE", "/connections/crm")
    assert "was removed while this call waited" in admin.rested(second)["error"]
    assert len(service.calls("/rated")) == 1


def test_a_tool_that_sends_a_request_takes_one_turn(operator, service, register):  # noqa: F811
    register(tool_of(connections.save(operator.tenant, "crm", service.url, rate="1/day"), risky=False))
    service.replies["/tool"] = [Reply(status=201)]
    assert call(operator, "poke") == 201


def test_a_call_that_waits_for_its_turn_has_not_used_its_approval_and_is_checked_again(
    operator,
    approver,
    service,
    register,  # noqa: F811
):
    crm = connections.save(operator.tenant, "crm", service.url, rate="30/min")
    register(tool_of(crm))
    execution = operator.run(line(node("Tool", tool="poke")))
    Connection.objects.update(last_turn=(taken := time.time() + 1))
    approver.post(f"/approvals/{execution['waiting'][0]['wait_id']}/approve")
    eventually(lambda: Connection.objects.get().last_turn > taken)
    assert Approval.objects.get().status == "approved"
    rules.set_rule(Actor.system(operator.tenant), "poke", enabled=False, risky=True, agents=[], roles=[])
    assert "turned off" in operator.rested(execution)["error"]
    assert service.calls("/tool") == []
