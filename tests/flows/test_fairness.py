"""One tenant's work leaves room for another's. A's work here cannot end until the test lets it, so nothing is timed."""

import threading
from uuid import uuid4

import pytest

from flows.engine import group_commit, intake, leases, runner
from flows.engine.worker import Worker
from flows.models import Execution
from qadra.connections import sockets
from qadra.core import large_values
from qadra.core.fairness import FairSemaphore, Share
from tests.graphs import graph, line, node, sets, visits
from tests.services import eventually

CONCURRENCY = 32
ENDLESS = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT count(*) FROM c"


@pytest.fixture
def worker(transactional_db):
    with Worker(concurrency=CONCURRENCY) as running:
        yield running


def mapped(count, inner):
    return line(node("Map", items=f"range({count}) | list", concurrency=count, flow=line(inner)))


def side_by_side(count, each):
    names = [f"n{number}" for number in range(count)]
    return graph(" ".join(f"start>{name}>end" for name in names), **dict.fromkeys(names, each))


def query(sql):
    return node("Tool", tool="sql_query", target="demo", arguments={"sql": sql})


def test_a_map_that_fills_the_worker_leaves_places_for_other_tenants_and_flows(operator, outsider, service):
    crowd = operator.start(mapped(60, node("Http", url=f"{service.url}/held")))
    eventually(lambda: len(service.requests) >= CONCURRENCY - 5)
    assert [api.run(line(sets(a=1)))["status"] for api in (outsider, operator)] == ["completed"] * 2
    assert len(service.requests) < CONCURRENCY
    service.gate.set()
    assert (operator.rested(crowd)["status"], len(service.requests)) == ("completed", 60)


def test_a_flow_whose_waiting_states_are_large_gets_no_more_places(operator, outsider, service, monkeypatch):
    monkeypatch.setattr(intake, "MAX_FLOW_BYTES", 10_000)
    monkeypatch.setattr(intake, "WEIGHING", 0)
    flow = operator.save(line(node("Http", url=f"{service.url}/held")))
    first = operator.start(flow, {"text": "x" * 20_000})
    eventually(lambda: any(lease.size for lease in leases.held()))
    second = operator.start(flow)
    assert (outsider.run(line())["status"], operator.read(second)["status"]) == ("completed", "pending")
    service.gate.set()
    assert [operator.rested(each)["status"] for each in (first, second)] == ["completed"] * 2


def test_executions_that_wait_on_calls_hold_no_thread(operator, service):
    crowd = operator.start(mapped(20, node("Http", url=f"{service.url}/held")))
    eventually(lambda: len(service.requests) == 20)

    def drivers_left():
        runner.end_idle_threads()
        return [thread for thread in threading.enumerate() if thread.name == "qadra-driver"]

    eventually(lambda: not drivers_left())
    assert len(leases.held()) >= 20
    service.gate.set()
    assert operator.rested(crowd)["status"] == "completed"


def test_parallel_calls_leave_sockets_for_others_and_wait_without_timing_out(operator, outsider, service, monkeypatch):
    places = FairSemaphore(8)
    monkeypatch.setattr(sockets, "places", lambda: places)
    crowd = operator.start(side_by_side(24, node("Http", url=f"{service.url}/a?sleep=1", timeout_seconds=3)))
    eventually(lambda: len(service.requests) >= 6)
    assert outsider.run(line(node("Http", url=f"{service.url}/b")))["status"] == "completed"
    assert operator.read(crowd)["status"] == "running"
    assert operator.rested(crowd)["status"] == "completed"


@pytest.mark.parametrize("shape", [mapped, side_by_side])
def test_large_replies_take_turns_and_all_arrive(operator, service, monkeypatch, shape):
    monkeypatch.setattr(large_values, "LARGE_BYTES", 1)
    for _ in range(2):  # a place that the first did not give back would stop the second
        assert operator.run(shape(9, node("Http", url=f"{service.url}/a")))["status"] == "completed"
    assert len(service.requests) == 18


def test_parallel_code_leaves_a_sandbox_for_others(operator, outsider):
    crowd = operator.start(side_by_side(100, node("Code", code="import time\ndef main():\n    time.sleep(9)")))
    operator.until(crowd, lambda now: visits(now)["n99"])
    assert outsider.run(line(node("Code", code="def main():\n    return 1")))["output"] == {"n1": 1}
    assert {operator.read(crowd)["node_states"][f"n{number}"]["status"] for number in range(100)} == {"running"}
    operator.cancel(crowd)


def test_endless_queries_leave_a_thread_for_others(operator, outsider, settings):
    settings.QADRA_SQL_SECONDS = 120
    crowd = operator.start(side_by_side(20, query(ENDLESS)))
    operator.until(crowd, lambda now: visits(now)["n19"])
    assert outsider.run(line(query("SELECT 1")))["output"]["n1"]["rows"] == [[1]]
    assert operator.cancel(crowd)["status"] == "cancelled"


@pytest.mark.parametrize("for_long", [False, True])
def test_turns_that_block_leave_a_thread_for_others(for_long):
    gate, crowded, blocked = threading.Event(), Share(uuid4(), uuid4()), []

    def blocks():
        if for_long:
            runner.step_aside(for_long=True)
        blocked.append(1)
        gate.wait()
        yield

    crowd = [runner.start(blocks(), crowded) for _ in range(30)]
    try:
        eventually(lambda: len(blocked) >= (30 if for_long else 4))
        runner.start(runner.sleep(runner.Wakeup(), 0.01), Share(uuid4(), uuid4())).result(30)
        assert len(blocked) == (30 if for_long else 4)
    finally:
        gate.set()
    assert [each.result(30) for each in crowd] == [None] * 30


def test_the_steps_of_many_executions_are_committed_together(operator, monkeypatch):
    sizes, write = [], group_commit.write
    monkeypatch.setattr(group_commit, "write", lambda commits: sizes.append(len(commits)) or write(commits))
    done = operator.run(mapped(20, sets(double="{{ item * 2 }}")))
    assert [output["double"] for output in done["output"]["n1"]] == list(range(0, 40, 2))
    assert max(sizes) > 1


@pytest.mark.parametrize("was_made", [False, True])
def test_a_commit_whose_reply_is_lost_counts_once(operator, monkeypatch, settings, was_made):
    settings.QADRA_LEASE_SECONDS, lost, write = 0.5, [], group_commit.write

    def loses_one(commits):
        if lost or not any('"writes"' in data for commit in commits for _, data in commit.entries):
            write(commits)
            return
        lost.append(commits)
        if was_made:
            write(commits)
        for commit in commits:
            commit.is_made = None

    monkeypatch.setattr(group_commit, "write", loses_one)
    done = operator.run(line(*[sets(n="{{ n + 1 }}")] * 3), {"n": 0})
    assert (done["output"], len(operator.events(done, "node_completed")), len(lost)) == ({"n": 3}, 5, 1)
    assert Execution.objects.get().seq == len(operator.events(done))
