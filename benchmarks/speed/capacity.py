"""How many executions a worker holds, how soon it hands them over, and how two workers share them."""

import time

import psutil

from benchmarks.harness import clients, service, usage
from benchmarks.harness.lab import timed
from benchmarks.harness.table import Line, at_least, at_most
from benchmarks.speed.flows import COUNTING, MAPPING, SHORT, UNLIMITED, counting_input
from tests.graphs import line, node

STALL_SECONDS = 10
IDLE_SECONDS = 5
STOP_GRACE_SECONDS = 30  # as in deploy/compose.yaml


def waiting(lab):
    """With default settings, 10,000 executions each make one HTTP call, which the service holds open.

    The count is of the calls that are open at once. After five seconds of waiting the service answers them all. Every
    execution must then complete, and no call may have been made twice. The memory is the worker's peak throughout.
    """
    count = lab.size(10_000)
    with service.running() as slow, lab.qadra() as qadra:
        flow = qadra.api.save(held_call(slow))
        clients.start_many(qadra.api, flow, count)
        held = open_calls(slow, count)
        yield at_least("Executions that wait on a slow call in one worker", f"**{held:,}**", held, count)
        threads = psutil.Process(qadra.workers[0].pid).num_threads()
        with qadra.measuring() as idle:
            time.sleep(IDLE_SECONDS)
        yield Line("A second of that waiting costs", f"{idle.describe(idle.seconds)}; the worker has {threads} threads")
        with qadra.measuring() as ending:
            slow.release()
            qadra.wait_until_completed(flow, count)
        assert (calls := slow.counts("slow")["received"]) == count, f"{count} executions made {calls} calls"
        peak = qadra.memory.peaks["worker"]
        yield at_most("The worker's memory, in MB", f"**{peak:,.0f}**; all ended in {ending.seconds:.1f} s", peak, 1500)


def handing_over(lab):
    """A worker with 10,000 open calls gets SIGTERM. It must leave no lease, and another must complete them all."""
    count = lab.size(10_000)
    with service.running() as slow, lab.qadra() as qadra:
        flow = qadra.api.save(held_call(slow))
        clients.start_many(qadra.api, flow, count)
        held = open_calls(slow, count)
        qadra.workers[0].terminate()
        seconds = timed(qadra.workers[0].wait)
        assert not (left := qadra.value("SELECT count(*) FROM flow_heads WHERE owner IS NOT NULL")), f"{left} leases"
        slow.release()
        qadra.installation.worker()
        qadra.wait_until_completed(flow, count)
        work = f"Seconds to hand over {held:,} executions that wait on a call"
        yield at_most(work, f"**{seconds:.0f}**", seconds, STOP_GRACE_SECONDS)


def two_workers(lab):
    """The busier worker's share: of the CPU time for short executions and for a Map, and of the calls that wait."""
    count, calls = lab.size(1000), lab.size(200, least=2)
    with service.running() as slow, lab.qadra(workers=2, **UNLIMITED) as qadra:
        workers = {str(worker.pid): [worker.pid] for worker in qadra.workers}

        def cpu_for(graph, executions, input):
            flow = qadra.api.save(graph)
            with usage.measuring(workers) as used:
                clients.start_many(qadra.api, flow, executions, input)
                qadra.wait_until_completed(flow, executions)
            return [used.cpu[name] for name in workers]

        cpu_for(SHORT, 50, {"n": 0})
        yield _share(f"the CPU time for {count:,} short executions", cpu_for(SHORT, count, {"n": 0}), target=60)
        yield _share(f"the CPU time for one Map of {count:,} empty items", cpu_for(MAPPING, 1, {"items": count}))
        working = node("Map", items=f"range({calls}) | list", input=counting_input(100), flow=COUNTING)
        yield _share(
            f"the CPU time for one Map of {calls} items of 100 steps", cpu_for(line(working), 1, {}), target=60
        )
        clients.start_many(qadra.api, qadra.api.save(held_call(slow)), calls)
        open_calls(slow, calls)
        sockets = [psutil.Process(worker.pid).net_connections() for worker in qadra.workers]
        held = [sum(1 for each in own if each.raddr and each.raddr.port == slow.port) for own in sockets]
        yield _share(f"{calls:,} executions that wait on a call", held, target=60)


def held_call(slow):
    return line(node("Http", url=f"{slow.url}/slow?held=1", timeout_seconds=300), output={})


def open_calls(slow, wanted):
    """The calls that the service holds, once it has those wanted or their number has stopped growing."""
    most, grew = 0, time.monotonic()
    while most < wanted and time.monotonic() - grew < STALL_SECONDS:
        time.sleep(0.2)
        if (now := slow.counts("slow")["open"]) > most:
            most, grew = now, time.monotonic()
    return most


def _share(load, amounts, target=None):
    percent = 100 * max(amounts) / sum(amounts)
    work, result = f"The busier of two workers' share of {load}, in %", f"**{percent:.0f}**"
    return at_most(work, result, percent, target) if target else Line(work, result)
