"""Work whose cost must grow no faster than the job. Memory is how far Qadra's processes rose above where they were."""

import asyncio
import random
from contextlib import contextmanager
from types import SimpleNamespace

import aiohttp

from benchmarks.bounds import filling
from benchmarks.bounds.neighbours import SETTINGS, query
from benchmarks.harness import usage
from benchmarks.harness.table import Line, at_most
from benchmarks.speed.flows import ADD, SHORT
from tests.graphs import asks, graph, line, node, sets
from tests.standins.model import ModelServer

MEGABYTE = random.Random(0).randbytes(500_000).hex()


@contextmanager
def rise(qadra):
    found, before = SimpleNamespace(), qadra.memory.reset()
    yield found
    found.megabytes = qadra.memory.peak - before


def download(api, path):
    """The megabytes of a reply, which is not kept."""
    with api.http.stream("GET", f"/api{path}") as response:
        return sum(map(len, response.raise_for_status().iter_bytes())) / 1e6


def cpu(qadra, work):
    """The CPU seconds of Qadra and its database."""
    with qadra.measuring() as used:
        work()
    return sum(seconds for name, seconds in used.cpu.items() if name != "client")


def wide_rows(lab):
    values = ", ".join(f"hex(zeroblob(4000000 + n - n)) AS v{column}" for column in range(8))
    sql = f"WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 100) SELECT {values} FROM c"
    with lab.qadra(**SETTINGS) as qadra:
        qadra.complete(line(query("SELECT 1")))
        with rise(qadra) as memory:
            assert qadra.complete(line(query(sql)))["output"]["n1"]["truncated"]
    yield at_most(
        "A `demo` query for 100 rows of eight 8 MB values", f"{memory.megabytes:.0f} MB", memory.megabytes, 400
    )


def appending(lab):
    """The journal's size is that of its text, before PostgreSQL compresses it."""
    rounds, add = lab.size(1000), sets(log="{{ log + [entry] }}")
    each = node("Loop", items=f"range({rounds}) | list")
    flow = graph("start>each:body>add each:done>end", each=each, add=add, end=node("End", output={}))
    with lab.qadra(**SETTINGS) as qadra:
        done = qadra.complete(flow, {"log": [], "entry": MEGABYTE[:1000]})
        stored = qadra.value("SELECT sum(octet_length(data)) FROM flow_events") / 1e6
        work = f"A Loop that appends 1 KB to a list {rounds:,} times"
        yield at_most(work, f"a journal of {stored:.1f} MB for {rounds / 1000:g} MB of state", stored, 3)
        for name, path in (
            ("Its `state?seq=` at the end", f"state?seq={done['seq']}"),
            ("Its `events?limit=10`, at the end", f"events?limit=10&after={done['seq'] - 10}"),
            ("All its events, with whole values", "events"),
            ("All its events, as the canvas asks for them", "events?detail=brief"),
        ):
            with rise(qadra) as memory:
                sent = download(qadra.api, f"/flows/executions/{done['id']}/{path}")
            yield at_most(name, f"{memory.megabytes:.0f} MB for a reply of {sent:,.1f} MB", memory.megabytes, 60)


def large_lists(lab):
    with lab.qadra(**SETTINGS) as qadra:
        flow = qadra.api.save(line())
        for _ in range(count := lab.size(50)):
            qadra.complete(flow, {"text": MEGABYTE})
        for name, detail in ((f"A list of {count} executions with 1 MB inputs", "full"), ("The same, brief", "brief")):
            with rise(qadra) as memory:
                sent = download(qadra.api, f"/flows/executions?detail={detail}")
            yield at_most(name, f"{memory.megabytes:.0f} MB for a reply of {sent:,.2f} MB", memory.megabytes, 60)


def large_event(lab):
    async def largest(url):
        session = aiohttp.ClientSession(headers=qadra.api.headers)
        async with session, session.ws_connect(url, max_msg_size=0) as socket:
            messages = [message.data async for message in socket]
        assert '"done"' in messages[-1]
        return max(map(len, messages))

    with lab.qadra(**SETTINGS) as qadra:
        done = qadra.complete(line(output={}), {"text": MEGABYTE * 8})
        size = asyncio.run(largest(f"{qadra.url}/ws/executions/{done['id']}"))
    yield Line("A large event on the WebSocket", f"one of {size / 1e6:.0f} MB arrives, and so do those after it")


def children(lab):
    inner, count = line(ADD | {"notes": MEGABYTE[:100_000]}, output={}), lab.size(200)
    with lab.qadra(**SETTINGS) as qadra:
        qadra.complete(line(node("Map", items=f"range({count}) | list", input={"n": 0}, flow=inner), output={}))
        stored = qadra.value("SELECT sum(octet_length(flow_snapshot)) FROM flow_executions") / 100_000
    yield at_most(f"The graphs stored for a Map of {count} children", f"{stored:.2f} copies", stored, 2)


def answering(lab):
    """Each question is answered through the Map's execution with `detail=none`, one after another."""

    def each(count):
        flow = line(node("Map", items=f"range({count}) | list", concurrency=count, flow=line(asks())), output={})
        asking = qadra.api.until(qadra.api.run(flow), lambda now: len(now["waiting"]) == count)

        def answer_all():
            for question in asking["waiting"]:
                qadra.api.post(f"/flows/executions/{asking['id']}/input?detail=none", {"wait_id": question["wait_id"]})
            qadra.wait_until_completed({"id": asking["flow_id"]}, 1)

        return cpu(qadra, answer_all) / count * 1000

    with lab.qadra(**SETTINGS) as qadra:
        few, many = each(lab.size(100)), each(count := lab.size(1000))
    result = f"{many:.0f} ms of CPU each against {few:.0f}: **{many / few:.2f} times**"
    yield at_most(f"Answering each of a Map's {count:,} questions, against a tenth as many", result, many / few, 1.5)


def pruning(lab):
    """The time of a `qadra prune` that finds nothing old enough is taken off."""

    def prune(days):
        before = usage.own_children_cpu()
        qadra.installation.run("prune", "--days", days)
        return usage.own_children_cpu() - before

    spent = []
    for total in (lab.size(10_000), lab.size(100_000)):
        with lab.qadra(workers=0, **SETTINGS) as qadra:
            done, old = qadra.complete(SHORT, {"n": 0}), total * 9 // 100
            filling.copy_execution(qadra, done, total - old)
            filling.copy_execution(qadra, done, old, days_ago=100)
            idle = prune(1000)
            spent.append(prune(50) - idle)
            with filling.connect(qadra) as database:
                assert database.execute("SELECT count(*) FROM flow_executions").fetchone() == (total - old + 1,)
    ratio = spent[1] / spent[0]
    result = f"{spent[1]:.1f} CPU-s: {ratio:.1f} times a tenth of both"
    yield at_most(f"Pruning {old:,} of {total:,} executions, on SQLite", result, ratio, 20)


def cost(lab):
    with ModelServer() as model, lab.qadra(workers=0, **SETTINGS, **model.env) as qadra:
        done = qadra.complete(line(node("LLM", prompt="Hello")))
        filling.copy_execution(qadra, done, count := lab.size(100_000))
        spent = cpu(qadra, lambda: qadra.api.get(f"/flows/{done['flow_id']}/cost"))
    yield Line(f"`/cost` at {count:,} executions that each called a model, on SQLite", f"{spent:.1f} CPU-s")


def large_flow(lab):
    """Each node sets 3 KB of values, all of which are templates."""

    def step(number):
        return sets(**{f"v{key}": f"{{{{ n + {number} }}}} and {key} {'x' * 75}" for key in range(28)})

    def save(nodes):
        return cpu(qadra, lambda: qadra.api.save(line(*map(step, range(nodes)))))

    with lab.qadra(**SETTINGS) as qadra:
        small, large = save(lab.size(190)), save(lab.size(1900))
        size = qadra.value("SELECT max(octet_length(flow_data)) FROM agent_flows") / 1e6
    result = f"{large:.1f} CPU-s: {large / small:.1f} times a tenth of it"
    yield at_most(f"Saving a flow of {size:.0f} MB", result, large / small, 15)
