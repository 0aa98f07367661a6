"""A connection's rate holds across processes, and a step waits for its turn."""

import time

from agents.public import Tool
from agents.tools import rules
from approvals.models import Approval
from qadra import connections
from qadra.connections.client import ConnectionClient
from qadra.connections.http import Request
from qadra.core.actors import Actor
from qadra.core.models import Connection
from tests.graphs import graph, line, node
from tests.services import eventually
from tests.standins.base import Reply
from tests.standins.service import Service
from tests.tools.conftest import call, register  # noqa: F401


def side_by_side(count, before=None, **options):
    calls = {f"call{n}": node("Http", connection="crm", **options) for n in range(count)}
    edges = " ".join(f"first>{name}>end" for name in calls)
    return graph(f"start>first {edges}", **calls, **({"first": before} if before else {}))


def tool_of(connection, **options):
    async def run(call):
        return (await ConnectionClient(connection).send(Request(url="/tool", method="POST"))).status

    return Tool(name="poke", description="Pokes.", run=run, connection=connection, **options)


def test_two_processes_share_one_rate(embedded):
    class Timing(Service):
        def respond(self, request):
            request.at = time.time()
            return super().respond(request)

    with Timing() as service:
        embedded.quick_json("connection", "add", "crm", service.url, "--rate", "10/s")
        flow = embedded.write("f.json", side_by_side(6, before=node("Http", url=f"{service.url}/held"), url="/rated"))
        embedded.quick_json("flow", "import", flow)
        running = [embedded.spawn("flow", "run", "f") for _ in range(2)]
        eventually(lambda: len(service.calls("/held")) == 2, 90)
        opened = time.time()
        service.gate.set()
        assert [process.wait(60) for process in running] == [0, 0]
    arrivals = sorted(request.at - opened for request in service.calls("/rated"))
    assert len(arrivals) == 12
    assert [n for n, seconds in enumerate(arrivals) if seconds < n / 10 - 0.01] == []


def test_the_wait_for_a_turn_counts_against_no_timeout_but_the_call_does(operator, service, rails):
    rails(attempt_seconds=2)
    connections.save(operator.tenant, "crm", service.url, rate="1/s")
    assert operator.run(side_by_side(4, url="/quick", timeout_seconds=2))["status"] == "completed"
    assert len(service.calls("/quick")) == 4
    slow = operator.run(line(node("Http", connection="crm", url="/held", timeout_seconds=0.2)))
    assert "timed out after 0.2 s" in slow["error"]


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
