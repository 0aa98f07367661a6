"""Many executions and many viewers at once."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import aiohttp

from benchmarks.speed import peers
from benchmarks.speed.steps import ADD, COUNTING, medians
from tests.graphs import graph, line, node
from tests.standins.service import Service

CLIENTS = 8
SHORT = line(ADD, ADD, ADD)


def start_many(bench, flow, count):
    async def client(session, share):
        for _ in range(share):
            async with session.post(f"/api/flows/{flow['id']}/execute", json={"input": {"n": 0}}) as response:
                assert response.status == 202, await response.text()
                await response.read()

    async def everyone():
        async with aiohttp.ClientSession(bench.qadra.url, headers=bench.api.headers) as session:
            await asyncio.gather(*(client(session, len(range(first, count, CLIENTS))) for first in range(CLIENTS)))

    asyncio.run(everyone())
    bench.wait_until_completed(flow, count)


def short_executions(bench):
    rates = medians(
        qadra=lambda: peers.rate(lambda count: start_many(bench, bench.api.save(SHORT), count), 400),
        dbos=lambda: peers.apart(peers.dbos_queue, bench.postgres.new_database(), 400, 3, CLIENTS),
    )
    compared = (
        f"Qadra {rates['qadra']:.0f}, DBOS's queue {rates['dbos']:.0f}: {rates['qadra'] / rates['dbos']:.2f} times"
    )
    yield "400 executions of three steps from 8 clients, in executions a second", compared


def slow_calls(bench):
    with Service() as service, bench.peaks() as peak:
        flow = bench.api.save(line(*[node("Http", url=f"{service.url}/slow?sleep=1")] * 3))
        began = time.perf_counter()
        start_many(bench, flow, 200)
        took = time.perf_counter() - began
        assert len(service.requests) == 600
    held = f"{peak['connections']} database connections in all, and {peak['mb']:.0f} MB in the worker"
    yield "200 executions at once, each of three 1 s HTTP calls", f"{took:.1f} s, with {held}"


def first_event(bench):
    flow, waits = bench.api.save(SHORT), []
    for _ in range(60):
        began, stream = (
            time.perf_counter(),
            bench.api.stream(f"/flows/{flow['id']}/execute", method="POST", body={"input": {"n": 0}}),
        )
        next(message for message in stream if message["event"] == "node_started")
        waits.append((time.perf_counter() - began) * 1000)
        list(stream)
        time.sleep(0.05)
    yield "from the request to the first node's event on its stream", f"median {median(waits):.0f} ms"


def viewers(bench):
    ticking = graph(
        "start>each:body>nap each:done>end", each=node("Loop", items=list(range(30))), nap=node("Wait", seconds=0.3)
    )
    flow = bench.api.save(ticking)
    executions = [bench.api.start(flow) for _ in range(20)]

    async def view(session, execution):
        async with session.get(f"/api/flows/executions/{execution['id']}/events") as response:
            messages = [json.loads(text[5:]) async for text in response.content if text.startswith(b"data:")]
        return [message.get("seq") for message in messages]

    async def everyone():
        headers, unlimited = {**bench.api.headers, "Accept": "text/event-stream"}, aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(bench.qadra.url, headers=headers, connector=unlimited) as session:
            return await asyncio.gather(*(view(session, execution) for execution in executions * 10))

    waits = []
    with ThreadPoolExecutor(1) as pool:
        viewing = pool.submit(asyncio.run, everyone())
        while not viewing.done():
            waits.append(timed(lambda: bench.api.get("/me")))
            time.sleep(0.1)
    last = {execution["id"]: bench.api.read(execution)["seq"] for execution in executions}
    wanted = [[*range(1, last[execution["id"]] + 1), None] for execution in executions * 10]
    missed = sum(seen != expected for seen, expected in zip(viewing.result(), wanted, strict=True))
    answered = f"the API answered in a median of {median(waits):.0f} ms, and {max(waits):.0f} ms at worst"
    yield "200 viewers of 20 running executions", f"{missed} viewers missed an event; {answered}"


def fairness(bench):
    short, other = bench.api.save(SHORT), bench.qadra.member("otto", tenant="elsewhere")
    crowds = {
        "16 busy executions": (other.save(COUNTING), {"n": 0, "rounds": 10**7}, 16),
        "another tenant's Map of 5,000 items": (
            other.save(line(node("Map", items="range(5000) | list", flow=line()))),
            {},
            1,
        ),
    }
    for crowd, (flow, given, count) in crowds.items():
        busy = [other.start(flow, given) for _ in range(count)]
        time.sleep(1)
        took = [timed(lambda: bench.seconds(short, {"n": 0})) for _ in range(15)]
        for execution in busy:
            other.cancel(execution)  # which fails if it has ended, and so was no crowd
        yield f"a short flow beside {crowd}", f"median {median(took):.0f} ms, and {max(took):.0f} ms at worst"


def timed(call):
    """In milliseconds."""
    began = time.perf_counter()
    call()
    return (time.perf_counter() - began) * 1000
