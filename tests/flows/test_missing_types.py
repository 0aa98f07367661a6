"""A worker that lacks a node type leaves the execution for one that has it."""

from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from flows.engine import leases
from flows.engine.worker import Worker
from flows.models import Head
from flows.nodes import registry
from flows.public import Node
from flows.triggers import schedules
from flows.triggers.models import Trigger
from qadra.core import db
from tests.graphs import asks, graph, line, node
from tests.pages.conftest import visit
from tests.services import eventually
from tests.triggers.conftest import add, firings


class Shout(Node):
    """Says hello loudly."""

    result = "a greeting"

    def run(self, step):
        return step.done("HELLO")


@pytest.fixture
def install(monkeypatch):
    """Gives this process the type Shout, or takes it away. It has it at first."""
    own = list(registry._registered)

    def change(is_installed):
        monkeypatch.setattr(registry, "_registered", list(own))
        registry.register(*[Shout] * is_installed)

    change(True)
    yield change
    change(False)


def left(member, execution):
    return member.until(execution, lambda now: now["missing_node_types"] == ["Shout"] and not leases.held())


def finished_by_another_worker(member, install, worker, execution):
    worker.__exit__()
    install(True)
    with Worker():
        return member.rested(execution)


def test_the_execution_waits_says_why_and_is_neither_claimed_again_nor_counted_as_taken_over(
    operator, worker, install, rails, caplog, capsys, monkeypatch
):
    rails(takeovers=1)
    execution = operator.run(line(asks(), node("Map", items=[1], flow=line(node("Shout")))))
    install(False)
    with db.writing():
        Head.objects.update(takeovers=1)
    operator.answer(execution, wait=0)
    assert left(operator, execution)["status"] == "running"
    assert caplog.text.count("lacks the node type Shout") == 1
    assert "has the node type Shout" in visit(operator).get(f"/admin/flows/execution/{execution['id']}/change/").words
    call_command("flow", "show", execution["id"])
    assert "has the node type Shout" in capsys.readouterr().out

    monkeypatch.setattr(worker, "submit", (submitted := []).append)
    worker.sweep()
    worker.sweep()
    assert (submitted, Head.objects.get().takeovers) == ([], 1)
    done = finished_by_another_worker(operator, install, worker, execution)
    assert (done["status"], done["missing_node_types"]) == ("completed", [])


def test_an_execution_that_waits_for_a_type_can_be_cancelled(operator, install):
    execution = operator.run(line(asks(), node("Shout")))
    install(False)
    operator.answer(execution, wait=0)
    assert operator.cancel(left(operator, execution))["status"] == "cancelled"


def test_a_parent_waits_for_its_sub_flows_type_and_repeats_no_call(operator, worker, install, service, caplog):
    inner = operator.save(line(node("Shout")))
    install(False)
    call, sub = node("Http", url=f"{service.url}/held"), node("SubFlow", flow=inner["name"])
    execution = operator.start(graph("start>call>end start>sub>end", call=call, sub=sub))
    service.wait_for("/held")
    eventually(lambda: "lacks the node type Shout" in caplog.text)
    service.gate.set()
    left(operator, execution)
    done = finished_by_another_worker(operator, install, worker, execution)
    assert (done["status"], done["output"]["sub"], len(service.requests)) == ("completed", {"n1": "HELLO"}, 1)


def test_a_map_that_has_begun_waits_for_its_flows_type(operator, worker, install):
    inner = operator.save(line(asks(), node("Shout")))
    execution = operator.run(
        line(node("Map", items=[1, 2], concurrency=1, on_item_error="continue", flow=inner["name"]))
    )
    install(False)
    operator.cancel({"id": execution["waiting"][0]["execution_id"]})
    left(operator, execution)
    [question] = finished_by_another_worker(operator, install, worker, execution)["waiting"]
    assert question["execution_id"] != execution["waiting"][0]["execution_id"]


def test_a_sub_flow_that_was_saved_with_a_mistyped_type_fails_its_node(operator):
    inner = operator.save(line(node("Shuot")))
    assert 'no node type "Shuot"' in operator.run(line(node("SubFlow", flow=inner["name"])))["error"]


def test_a_tick_is_left_for_a_while_and_then_fails_with_the_reason(operator, install):
    trigger = add(operator, line(node("Shout")), cron="0 0 1 1 *")
    install(False)
    for late, outcomes in ((0, []), (31, ["failed"])):
        with db.writing():
            Trigger.objects.update(next_tick=timezone.now() - timedelta(seconds=late))
        schedules.fire_due()
        assert [firing["outcome"] for firing in firings(operator, trigger)] == outcomes
    assert "Shout" in firings(operator, trigger)[0]["message"]


def test_of_two_real_workers_the_one_with_the_package_runs_the_execution(servers):
    (package := servers.folder / "site" / "shout-1.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: shout\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[qadra.nodes]\nShout = shout:Shout\n")
    source = "from flows.public import Node\nclass Shout(Node):\n    def run(self, step): return step.done(1)\n"
    (package.parent / "shout.py").write_text(source)
    lacking = servers.spawn("worker")
    servers.env["PYTHONPATH"] = f"{package.parent}:{servers.env.get('PYTHONPATH', '')}"
    servers.serve()
    api = servers.member()
    execution = api.until(api.start(line(node("Shout"))), lambda now: now["missing_node_types"])
    assert (execution["status"], lacking.log.read_text().count("lacks the node type Shout")) == ("pending", 1)
    servers.worker()
    assert api.rested(execution)["status"] == "completed"


def test_a_command_that_lacks_the_type_says_so_and_ends_and_one_that_has_it_goes_on(operator, worker, install, capsys):
    outer = operator.save(line(node("SubFlow", flow=operator.save(line(node("Shout")))["name"])))
    worker.__exit__()
    install(False)
    with pytest.raises(SystemExit, match="1"):
        call_command("flow", "run", outer["name"])
    assert "It waits for a worker that has the node type Shout." in capsys.readouterr().out
    install(True)
    call_command("flow", "resume", str(Head.objects.get().pk))
    assert "HELLO" in capsys.readouterr().out
