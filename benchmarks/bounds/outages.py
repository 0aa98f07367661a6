"""What requests and executions do while PostgreSQL is down, and how many executions a worker takes."""

import time
from statistics import median

from benchmarks.bounds.neighbours import SETTINGS
from benchmarks.harness import clients, service
from benchmarks.harness.lab import timed
from benchmarks.harness.table import at_most
from benchmarks.speed.capacity import held_call, open_calls
from tests.graphs import line, node
from tests.services import eventually


def postgres_down(lab):
    """Twenty executions have a call in flight, which is answered during the outage. A request is made every 2 s."""
    seconds, waits = lab.size(140), []
    with service.running() as slow, lab.qadra(**SETTINGS) as qadra:
        flow = qadra.api.save(line(node("Http", url=f"{slow.url}/slow?held=1"), node("Http", url=f"{slow.url}/next")))
        clients.start_many(qadra.api, flow, 20)
        open_calls(slow, 20)
        lab.postgres.stop()
        try:
            slow.release()
            until = time.monotonic() + seconds
            while time.monotonic() < until:
                waits.append(timed(lambda: qadra.api.get("/flows", expect=503)))
                time.sleep(2)
        finally:
            lab.postgres.start()
        resumed = timed(lambda: eventually(lambda: slow.counts("next")["received"] >= 20, 200))
        qadra.wait_until_completed(flow, 20)
    result = f"503 in {median(waits):.2f} s, and {max(waits):.2f} s at worst"
    yield at_most("A request while PostgreSQL is down", result, max(waits), 2)
    yield at_most(f"Executions go on, once it is back after {seconds} s", f"{resumed:.1f} s later", resumed, 15)


def concurrency(lab):
    with service.running() as slow, lab.qadra(**SETTINGS, QADRA_CONCURRENCY="256") as qadra:
        for number in range(6):
            api = qadra.member(f"member{number}", tenant=f"tenant{number}")
            clients.start_many(api, api.save(held_call(slow)), 100)
        held = open_calls(slow, 600)
    yield at_most("Of 600 executions, those that a worker holds if `QADRA_CONCURRENCY` is 256", f"{held}", held, 256)
