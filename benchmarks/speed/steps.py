"""What one durable step costs. A figure is the median of ROUNDS, in which the things compared take turns."""

import random
from statistics import median

from benchmarks.speed import peers
from tests.graphs import graph, line, node, sets, when

ROUNDS = 3
STEPS = 2000
BALLAST = random.Random(0).randbytes(500_000).hex()
ADD = sets(n="{{ n + 1 }}")
# Two steps to a round: one adds, and one decides whether to go on.
COUNTING = graph("start>add>more:true>add more:false>end", add=ADD, more=when("n < rounds"), end=node("End", output={}))


def medians(**contenders):
    rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(ROUNDS)]
    return {name: median(each[name] for each in rounds) for name in contenders}


def qadra_rate(bench, flow, steps, **state):
    return steps / bench.seconds(flow, {"n": 0, "rounds": steps // 2, **state})


def beside_peers(bench):
    flow, database = bench.api.save(COUNTING), bench.postgres.new_database
    qadra_rate(bench, flow, peers.WARM_UP)
    small = medians(
        Qadra=lambda: qadra_rate(bench, flow, STEPS),
        DBOS=lambda: peers.apart(peers.dbos_steps, database(), STEPS),
        LangGraph=lambda: peers.apart(peers.langgraph_steps, database(), STEPS),
        bare=lambda: peers.apart(peers.bare_commits, database(), STEPS),
        large=lambda: qadra_rate(bench, flow, STEPS, ballast=BALLAST),
    )
    ratio = small["Qadra"] / max(small["DBOS"], small["LangGraph"])
    rates = ", ".join(f"{name} {small[name]:,.0f}" for name in ("Qadra", "DBOS", "LangGraph"))
    yield (
        "2,000 small steps, in steps a second",
        f"{rates}, a bare commit {small['bare']:,.0f}: {ratio:.2f} times the better peer",
    )
    dbos = peers.apart(peers.dbos_steps, database(), STEPS, BALLAST)
    langgraph = peers.apart(peers.langgraph_steps, database(), 100, BALLAST)
    kept = f"{small['large']:,.0f}, {small['large'] / small['Qadra']:.2f} of its rate"
    yield (
        "the same with 1 MB of state left alone",
        f"Qadra {kept}; DBOS {dbos:,.0f}; LangGraph {langgraph:,.0f} (over 100 steps)",
    )


def growth(bench):
    counting = bench.api.save(COUNTING)
    mapping = bench.api.save(line(node("Map", items="range(items) | list", flow=line()), output={}))
    chains = {size: bench.api.save(line(*[ADD] * (size - 2))) for size in (100, 1000)}
    for work, few, seconds in (
        ("steps", 1000, lambda size: size / qadra_rate(bench, counting, size)),
        ("items of a Map", 100, lambda size: bench.seconds(mapping, {"items": size})),
        ("nodes in a graph", 100, lambda size: bench.seconds(chains[size], {"n": 0})),
    ):
        each = medians(
            few=lambda few=few, seconds=seconds: seconds(few) / few * 1000,
            many=lambda few=few, seconds=seconds: seconds(few * 10) / few * 100,
        )
        costs = f"{each['many']:.2f} ms each against {each['few']:.2f} ms: {each['many'] / each['few']:.2f} times"
        yield f"{few * 10:,} {work} against {few:,}", costs
