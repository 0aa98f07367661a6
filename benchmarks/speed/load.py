"""Many executions and many viewers at once."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import aiohttp

from benchmarks.harness import clients, service
from benchmarks.harness.lab import timed
from benchmarks.harness.table import Line
from benchmarks.speed.flows import SHORT
from tests.graphs import graph, line, node


def slow_calls(lab):
    count = lab.size(200)
    connections = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND usename = 'qadra'"
    with service.running() as slow, lab.qadra() as qadra:
        flow = qadra.api.save(line(*[node("Http", url=f"{slow.url}/slow?sleep=1")] * 3))
        with qadra.measuring() as usage:
            clients.start_many(qadra.api, flow, count)
            qadra.wait_until_completed(flow, count)
        assert slow.counts("slow")["received"] == 3 * count
        held = f"{qadra.value(connections)} database connections in all, and {qadra.memory.peaks['worker']:.0f} MB"
    work = f"{count} executions at once, each of three 1 s HTTP calls"
    yield Line(work, f"{usage.seconds:.1f} s, with {held} in the worker")


def first_event(lab):
    with lab.qadra() as qadra:
        flow, waits = qadra.api.save(SHORT), []
        for _ in range(lab.size(60)):
            began = time.perf_counter()
            stream = qadra.api.stream(f"/flows/{flow['id']}/execute", method="POST", body={"input": {"n": 0}})
            next(message for message in stream if message["event"] == "node_started")
            waits.append((time.perf_counter() - began) * 1000)
            list(stream)
            time.sleep(0.05)
    yield Line("From the request to the first node's event on its stream", f"median {median(waits):.0f} ms")


def viewers(lab):
    ticking = graph(
        "start>each:body>nap each:done>end", each=node("Loop", items=list(range(30))), nap=node("Wait", seconds=0.3)
    )

    async def view(session, execution):
        async with session.get(f"/api/flows/executions/{execution['id']}/events") as response:
            messages = [json.loads(text[5:]) async for text in response.content if text.startswith(b"data:")]
        return [message.get("seq") for message in messages]

    async def everyone():
        headers, unlimited = {**api.headers, "Accept": "text/event-stream"}, aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(api.base_url, headers=headers, connector=unlimited) as session:
            return await asyncio.gather(*(view(session, execution) for execution in executions * 10))

    with lab.qadra() as qadra, ThreadPoolExecutor(1) as pool:
        api, waits = qadra.api, []
        flow = api.save(ticking)
        executions = [api.start(flow) for _ in range(lab.size(20))]
        viewing = pool.submit(asyncio.run, everyone())
        while not viewing.done():
            waits.append(timed(lambda: api.get("/me")) * 1000)
            time.sleep(0.1)
        last = {execution["id"]: api.read(execution)["seq"] for execution in executions}
    wanted = [[*range(1, last[execution["id"]] + 1), None] for execution in executions * 10]
    missed = sum(seen != expected for seen, expected in zip(viewing.result(), wanted, strict=True))
    answered = f"the API answered in a median of {median(waits):.0f} ms, and {max(waits):.0f} ms at worst"
    work = f"{len(wanted)} viewers of {len(executions)} running executions"
    yield Line(work, f"{missed} viewers missed an event; {answered}")
